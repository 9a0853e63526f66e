package plan

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// withVariables returns the setting of a URL that sets some session variables.
func withVariables(t *testing.T, setting Setting, variables map[string]string) Setting {
	t.Helper()
	config := setting.Server.Config
	config.SessionVariables, config.Limit = variables, nil
	server, err := conn.Open(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	setting.Server, setting.Catalog = server, schema.NewCatalog(server)
	return setting
}

// inClient returns an expression's value for the row of t, in a session that has only been given some settings.
func inClient(t *testing.T, setting Setting, settings, sql string) string {
	t.Helper()
	config := setting.Server.Config
	config.Limit = nil
	server, err := conn.Open(t.Context(), config)
	must(t, err)
	defer func() { must(t, server.Close()) }()
	var rows [][]string
	must(t, server.Consistent(t.Context(), func(q conn.Querier) error {
		if _, err := conn.Rows(t.Context(), q, "SET sql_mode = DEFAULT, "+settings); err != nil {
			return err
		}
		rows, err = conn.Rows(t.Context(), q, "SELECT "+asText(sql)+" FROM t WHERE id = 1")
		return err
	}))
	return rows[0][0]
}

func asText(sql string) string { return "IFNULL(CONCAT_WS('-', 'is', " + sql + "), 'none')" }

// everyDoor returns a definition for each key that takes SQL. Document 1 of each has the field v, which is want if the SQL gives that.
func everyDoor(sql, want string) []string {
	text, literal := strconv.Quote(asText(sql)), conn.Text(want)
	holds := strconv.Quote("HEX(" + asText(sql) + ") = HEX(" + literal + ")")
	const self = "table: t, no_columns: true, include: {v: {table: t, join: {id: id}, "
	return []string{
		selecting("SELECT " + asText(sql) + " AS v FROM t"),
		"table: t, no_columns: true, computed: {v: {sql: " + text + "}}",
		"table: t, no_columns: true, computed: {v: {sql: " + strconv.Quote(literal) + "}}, where: " + holds,
		self + "value: " + text + "}}",
		self + "value: " + strconv.Quote(literal) + ", required: true, where: " + holds + "}}",
		// Row 2 has only NULLs, and comes first unless the condition holds for row 1.
		"table: t, no_columns: true, include: {v: {table: t, join: {one: one}, value: " + strconv.Quote("IF(id = 1, "+literal+", 'row 2')") +
			", order_by: " + strings.TrimSuffix(holds, `"`) + ` AND id = 1 DESC, id DESC"}}`,
	}
}

// wantAsInClient checks an expression at every key that takes SQL.
func wantAsInClient(t *testing.T, setting Setting, settings, sql string) {
	t.Helper()
	want := inClient(t, setting, settings, sql)
	for _, keys := range everyDoor(sql, want) {
		p, err := planOf(t, setting, keys)
		if err != nil {
			t.Errorf("%s, %s: %v", settings, keys, err)
			continue
		}
		documents, err := p.Read(t.Context(), []string{"1"})
		must(t, err)
		var got struct{ V string }
		if err := json.Unmarshal(documents[0].Body, &got); err != nil || got.V != want {
			t.Errorf("%s, %s\n got %s%s\nwant %s", settings, keys, documents[0].Body, documents[0].Failure, want)
		}
	}
}

// wantRefused checks that every key that takes SQL refuses an expression.
func wantRefused(t *testing.T, setting Setting, sql, cause string) {
	t.Helper()
	for _, keys := range everyDoor(sql, "x") {
		if _, err := planOf(t, setting, keys); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s\n got %v\nwant a refusal for %s", keys, err, cause)
		}
	}
}

const clientSchema = `CREATE TABLE t (id INT PRIMARY KEY, one INT, a VARCHAR(9), state VARCHAR(9), path VARCHAR(9), code CHAR(4), u INT UNSIGNED, d DATE);
	INSERT INTO t VALUES (1, 1, 'Ann', 'draft', 'a\\b', 'x', 2, '2026-01-04'); INSERT INTO t (id, one) VALUES (2, 1);
	CREATE VIEW quoted AS SELECT id, CONCAT(a, '\\"''') AS text, NOT u = 1 AS other FROM t`

func TestSQLMeansWhatItDoesInTheClient(t *testing.T) {
	base := newSetting(t, clientSchema)
	const view = "(SELECT CONCAT(text, other) FROM quoted WHERE quoted.id = t.id)"
	for assignment, expressions := range map[string][]string{
		"sql_mode=ANSI":                    {`a || ' ' || state`, `"state" <> 'draft'`, `"t"."a"`, `TRIM (a)`, view},
		"sql_mode=NO_BACKSLASH_ESCAPES":    {`CONCAT('\', "\n")`, `path LIKE 'a\b'`, `path LIKE 'a\\b'`, `path LIKE (path) ESCAPE '!'`, `path REGEXP 'a\\b'`, view},
		"sql_mode=HIGH_NOT_PRECEDENCE":     {"NOT u BETWEEN -5 AND 5", view},
		"sql_mode=NO_UNSIGNED_SUBTRACTION": {"u - 5"},
		"div_precision_increment=9":        {"u / 3"},
		"lc_time_names=de_DE":              {"MONTHNAME(d)"},
		"default_week_format=3":            {"WEEK(d + INTERVAL 1 DAY)"},
		"collation_connection=utf8mb4_bin": {"'a' = 'A'", "CAST(a AS CHAR) = 'ANN'"},
	} {
		name, value, _ := strings.Cut(assignment, "=")
		setting := withVariables(t, base, map[string]string{name: value})
		for _, sql := range expressions {
			wantAsInClient(t, setting, assignment, sql)
		}
		var shapes []string
		for _, s := range []Setting{base, setting} {
			for _, keys := range []string{"table: t", "table: t, where: u > 1"} {
				p, err := planOf(t, s, keys)
				must(t, err)
				shapes = append(shapes, p.Shape())
			}
		}
		if shapes[0] != shapes[2] || shapes[1] == shapes[3] {
			t.Errorf("%s must cost a reconcile just where there is SQL, and the shapes are %v", assignment, shapes)
		}
	}
}

func TestWhatAModeChangesBeyondOurSessionsIsRefused(t *testing.T) {
	base := newSetting(t, clientSchema)
	refused := map[string][]string{"NO_BACKSLASH_ESCAPES": {"a LIKE path"}}
	if base.Server.MariaDB {
		refused = map[string][]string{"ORACLE": {"a || state", "LENGTH(a)", "CAST(d AS DATE)"}, "EMPTY_STRING_IS_NULL": {"a <> ''"}}
	}
	for flag, expressions := range refused {
		setting := withVariables(t, base, map[string]string{"sql_mode": flag})
		for _, sql := range expressions {
			wantRefused(t, setting, sql, fmt.Sprint("sql_mode has ", flag))
		}
		wantAsInClient(t, setting, "sql_mode = "+flag, "UPPER(a)")
	}
	wantRefused(t, base, "ENCRYPT(a)", "ENCRYPT() is not among")
}
