package plan

import (
	"database/sql"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/testenv"
)

func warningsOf(t *testing.T, setting Setting, keys string) []model.Finding {
	t.Helper()
	setting.Catalog = schema.NewCatalog(setting.Server)
	p, err := planOf(t, setting, keys)
	must(t, err)
	return slices.DeleteFunc(p.Notices(), func(f model.Finding) bool { return f.Severity != model.Warning })
}

func TestSuggestedStatementsRunAndEndTheirWarnings(t *testing.T) {
	const root = "CREATE TABLE r (id INT PRIMARY KEY, code VARCHAR(9), updated_at DATETIME, KEY (code), KEY (updated_at)); "
	children := func(join string) string {
		return "table: r, include: {c: {table: c, many: true, join: {" + join + "}}}"
	}
	shared, err := testenv.SharedMySQL(t.Context())
	must(t, err)
	for name, c := range map[string]struct {
		table, keys string
		polled      bool
	}{
		"LONGTEXT":          {table: "(id INT PRIMARY KEY, v LONGTEXT)", keys: children("v: id")},
		"TINYTEXT":          {table: "(id INT PRIMARY KEY, v TINYTEXT)", keys: children("v: code")},
		"an old row format": {table: "(id INT PRIMARY KEY, v VARCHAR(255)) ROW_FORMAT=COMPACT", keys: children("v: code")},
		"five long columns": {table: "(id INT PRIMARY KEY, v TEXT, w TEXT, x TEXT, y TEXT, z VARCHAR(999))", keys: children("v: code, w: code, x: code, y: code, z: code")},
		"MyISAM":            {table: "(id INT PRIMARY KEY, v VARCHAR(255), w TEXT) ENGINE=MyISAM", keys: children("v: code, w: code")},
		"a name in use":     {table: "(id INT PRIMARY KEY, v TEXT, FULLTEXT KEY BY_V (v))", keys: children("v: code")},
		"a zero date":       {table: "(id INT PRIMARY KEY, v INT, made DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00') ENGINE=MyISAM", keys: children("v: id")},
		"a named time":      {table: "(id INT PRIMARY KEY, made DATETIME)", keys: "table: c, updated_at: made, where: made < NOW()"},
		"no time to poll":   {table: "(id INT PRIMARY KEY, made DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00')", keys: children("id: id"), polled: true},
		"a number as time": {
			table: "(id INT PRIMARY KEY, updated_at INT); ALTER TABLE r ADD changed DATETIME", keys: children("id: id") + ", updated_at: changed", polled: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			setting := newSetting(t, "ALTER DATABASE CHARACTER SET utf8mb4; SET sql_mode = ''; "+root+"CREATE TABLE c "+c.table)
			setting.Polled = c.polled
			warnings := warningsOf(t, setting, c.keys)
			if len(warnings) == 0 {
				t.Fatal("there is no warning")
			}
			for _, warning := range slices.Backward(warnings) { // the change of engine comes last
				client, err := sql.Open("mysql", shared.DSN(""))
				must(t, err)
				for statement := range strings.SplitSeq(strings.TrimPrefix(warning.Fix, "run "), "; ") {
					if _, err := client.ExecContext(t.Context(), statement); err != nil {
						t.Errorf("%s: %v", warning, err)
					}
				}
				must(t, client.Close())
			}
			if left := warningsOf(t, setting, c.keys); len(left) > 0 {
				t.Errorf("after %q there is still %q", warnings, left)
			}
		})
	}
}

func TestWarningsAreTrueAndFew(t *testing.T) {
	setting := newSetting(t, `
		CREATE TABLE r (id INT PRIMARY KEY, number INT, code VARCHAR(9) COLLATE utf8mb4_general_ci, updated_at DATETIME, KEY (number));
		CREATE TABLE notes (id INT PRIMARY KEY, kind VARCHAR(9), owner INT, store INT, tag BINARY(1), UNIQUE (kind, owner, store, tag));
		CREATE TABLE codes (code VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY)`)
	const notes = "table: notes, join: {owner: id}, where: "
	for _, c := range []struct{ include, want string }{
		{notes + `"kind = 'r'", many: true`, `^$`},
		{notes + `"(kind = 'r' AND 0 = store) AND tag = X'01'"`, `^$`},
		{notes + `"kind = 'r' AND store = 0"`, `^it can match several rows[^|]*$`},
		{notes + `"kind = 'r' OR store = 0", many: true`, `^[^|]*no index on owner[^|]*$`},
		{notes + `"kind = 0", many: true`, `^[^|]*no index on owner[^|]*$`},
		{"table: codes, join: {code: code}", `^codes.code has the collation utf8mb4_bin and r.code has utf8mb4_general_ci, so a change to codes reads the whole of r$`},
		{"table: codes, join: {code: id}, many: true", `^$`},
		{"table: codes, join: {code: number}, many: true", `^codes.code .* is converted[^|]*$`},
	} {
		var seen []string
		for _, warning := range warningsOf(t, setting, "table: r, include: {c: {"+c.include+"}}") {
			seen = append(seen, warning.Seen)
		}
		if got := strings.Join(seen, "|"); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s\n got %s\nwant %s", c.include, got, c.want)
		}
	}
}
