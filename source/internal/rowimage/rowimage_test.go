package rowimage

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/testenv"
)

func TestMain(m *testing.M) {
	code := m.Run()
	if err := testenv.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// database is one of its own on the shared server.
type database struct {
	admin  *sql.Conn
	server *conn.Server
}

func newDatabase(t *testing.T) database {
	t.Helper()
	shared, err := testenv.SharedMySQL(t.Context())
	must(t, err)
	config, err := mysql.ParseDSN(shared.DSN(""))
	must(t, err)
	config.MultiStatements = true
	pool, err := sql.Open("mysql", config.FormatDSN())
	must(t, err)
	admin, err := pool.Conn(t.Context())
	must(t, err)
	name := "image" + strings.ToLower(rand.Text()[:10])
	t.Cleanup(func() {
		_, err := admin.ExecContext(context.Background(), "DROP DATABASE "+name)
		must(t, errors.Join(err, admin.Close(), pool.Close()))
	})
	_, err = admin.ExecContext(t.Context(), "CREATE DATABASE "+name+" CHARSET utf8mb4; USE "+name+"; SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES'")
	must(t, err)
	server, err := conn.Open(t.Context(), conn.Config{Network: config.Net, Address: config.Addr, User: config.User, Password: config.Passwd, Database: name})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return database{admin, server}
}

const refused = "refused"

// logged runs statements that make table t and change it so many times. It returns the image of column c after each change.
func (d database) logged(t *testing.T, statements string, changes int) (table *schema.Table, images []string) {
	t.Helper()
	log, err := binlog.OpenLog(t.Context(), d.server)
	must(t, err)
	start, _, err := log.Head(t.Context())
	must(t, err)
	_, err = d.admin.ExecContext(t.Context(), "DROP TABLE IF EXISTS t; "+statements)
	must(t, err)
	table, err = schema.NewCatalog(d.server).Table(t.Context(), schema.Name{Database: d.server.Database, Table: "t"})
	must(t, err)
	enough := errors.New("all have been read")
	err = binlog.Stream(t.Context(), d.server, binlog.Start{Coordinates: start}, func(e *binlog.Event) error {
		if e.Kind != binlog.RowChanges {
			return nil
		}
		if in, _ := e.Rows.Table(); string(in) != d.server.Database {
			return nil
		}
		return new(binlog.Walker).Walk(&e.Rows, func(_, after binlog.Image) error {
			image, ok := Append(nil, &e.Rows, after, table.Layout[1:2], []int{1})
			if !ok {
				image = []byte(refused)
			}
			images = append(images, string(image))
			if len(images) == changes {
				return enough
			}
			return nil
		})
	})
	if !errors.Is(err, enough) {
		t.Fatal(err)
	}
	return table, images
}

func (d database) inserted(t *testing.T, declared string, values ...string) (table *schema.Table, images []string) {
	t.Helper()
	return d.logged(t, "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, c "+declared+"); INSERT INTO t (c) VALUES (("+strings.Join(values, ")), ((")+"))", len(values))
}

// probes are expressions that tell values and types apart, for each fidelity.
var probes = map[Fidelity]string{
	AsText:   "HEX(CONCAT(c)), COLLATION(c), COERCIBILITY(c), c = 'a', c < 'B', c LIKE 'a%', c IS NULL",
	AsNumber: "c + 0e0, c > 1000, c = 1.1, c IS NULL",
	Exact:    "HEX(CONCAT(c)), IF(COLLATION(c) = 'binary', '', CONCAT(COLLATION(c), COERCIBILITY(c))), c = 'a', c > '1', c > 1, c / 7, c + 0e0, c IS NULL",
}

func TestExpressionsAgreeWithTheTable(t *testing.T) {
	d := newDatabase(t)
	texts := []string{"''", "'a'", "'A '", "'é'", "'12'", "'b''\\\\'"}
	cases := map[string][]string{
		"TINYINT": {"-128", "0", "127"}, "MEDIUMINT UNSIGNED": {"0", "16777215"}, "BIGINT": {"-9223372036854775808", "9223372036854775807"},
		"BIGINT UNSIGNED": {"1", "18446744073709551615"}, "INT(5) ZEROFILL": {"7"}, "BIT(1)": {"0", "1"}, "BIT(40)": {"1099511627775"},
		"YEAR": {"0", "2024"}, "DECIMAL(10,3)": {"-0.5", "1234567.125"}, "DECIMAL(65,0) UNSIGNED": {"5", strings.Repeat("9", 65)},
		"DOUBLE": {"0.1", "-1e300", "5e-324", "1.1"}, "FLOAT": {"1.1", "3e38"}, "DATE": {"'1000-01-01'", "'2024-02-29'"},
		"DATETIME": {"'9999-12-31 23:59:59'"}, "DATETIME(3)": {"'2024-01-01 01:02:03.5'"}, "TIMESTAMP(6) NULL": {"'2024-10-27 01:30:00.000001'"},
		"TIME(2)": {"'-00:00:00.01'", "'838:59:59'"}, "VARCHAR(9)": append(texts, "'🍎'"), "VARCHAR(9) COLLATE utf8mb4_bin": texts,
		"CHAR(9) COLLATE utf8_unicode_ci": texts, "VARCHAR(9) COLLATE latin1_german2_ci": texts, "CHAR(9) CHARSET utf16": texts,
		"VARCHAR(9) CHARSET gbk": {"'中'", "'a'"}, "MEDIUMTEXT": {"REPEAT('é', 30000)", "'a'"}, "BINARY(4)": {"'a'", "X'00ff'"}, "BLOB": {"''", "X'ff00'"},
		"ENUM('b','a','é''x')": {"1", "2", "3"}, "ENUM('A','a') COLLATE latin1_bin": {"1", "2"}, "SET('b','a','c') CHARSET utf8": {"0", "2", "7"},
		"JSON": {"'null'", "'true'", `'"é"'`, "'1.5'", `'[1, -70000, 5000000000, 18446744073709551615, 0.30000000000000004, null, false, [], {}]'`,
			`'{"b": {"": "x"}, "é": [2]}'`, "JSON_OBJECT('d', 1.50)", "JSON_ARRAY(70000, REPEAT('a', 200))"},
	}
	if d.server.MariaDB {
		cases["UUID"] = []string{"'123e4567-e89b-12d3-a456-426655440000'"}
	}
	// Three digits number this many.
	for i := range 70 {
		cases["INT"] = append(cases["INT"], strconv.Itoa(i*i-9))
	}
	for declared, values := range cases {
		table, images := d.inserted(t, declared, append(slices.Clone(values), "NULL")...)
		c := table.Layout[1]
		probe := probes[FidelityOf(c)]
		switch {
		case c.UUID():
			probe = "CONCAT(c), c = '123E4567E89B12D3A456426655440000'"
		case c.Kind == schema.Date || c.TellsTime():
			probe = "CONCAT(c), c > '2024-1-1', c > 20240101, c + 0, c + INTERVAL 1 HOUR, c IS NULL"
		case c.Kind == schema.JSON:
			probe = "CONCAT(c), JSON_TYPE(c), JSON_TYPE(JSON_EXTRACT(c, '$.d')), JSON_TYPE(JSON_EXTRACT(c, '$[3]')), c = 'é', JSON_CONTAINS(c, '1'), c IS NULL"
		}
		want, err := conn.Rows(t.Context(), d.server, "SELECT "+probe+" FROM t ORDER BY id")
		if err != nil {
			t.Errorf("%s: %v", declared, err)
			continue
		}
		// A batch may also have one value, or only NULL.
		for _, part := range [][2]int{{0, len(images)}, {0, 1}, {len(values), len(images)}} {
			derived, err := Table(table, schema.Key{c}, images[part[0]:part[1]])
			must(t, err)
			// The table itself must give no warning.
			must(t, d.server.Strictly(t.Context(), conn.Override{}, "SELECT c FROM "+derived+" AS t", func(conn.Row) error { return nil }))
			got, err := conn.Rows(t.Context(), d.server, "SELECT "+probe+" FROM "+derived+" AS t ORDER BY "+Position)
			if want := want[part[0]:part[1]]; err != nil || !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("%s: %v\n got %.80q\nwant %.80q", declared, err, got, want)
			}
		}
	}
}

func TestValuesThatCannotBeGivenExactlyAreRefused(t *testing.T) {
	d := newDatabase(t)
	cases := map[string][]string{
		"DATE": {"'0000-00-00'", "'2024-02-30'", "'2024-00-01'"}, "TIMESTAMP NULL": {"0"}, "POINT": {"POINT(1, 2)"}, "LONGBLOB": {"REPEAT('a', 70000)"},
	}
	if !d.server.MariaDB {
		cases["JSON"] = []string{"JSON_ARRAY(DATE'2024-01-01')", "JSON_ARRAY(X'00')"}
	}
	for declared, values := range cases {
		if _, images := d.inserted(t, declared, values...); slices.ContainsFunc(images, func(image string) bool { return image != refused }) {
			t.Errorf("%s: got %.80q", declared, images)
		}
	}
	const oneRow = `CREATE TABLE t (id INT PRIMARY KEY, c JSON, n INT); INSERT INTO t VALUES (1, JSON_ARRAY(1, REPEAT('a', 99)), 0); `
	updates := []string{"SET binlog_row_image = MINIMAL; UPDATE t SET n = 1; SET binlog_row_image = FULL"}
	if !d.server.MariaDB && !d.server.MySQL57 {
		updates = append(updates, "SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET c = JSON_REMOVE(c, '$[0]')")
	}
	for _, update := range updates {
		if _, images := d.logged(t, oneRow+update, 2); images[0] == refused || images[1] != refused {
			t.Errorf("%s: got %.80q", update, images)
		}
	}
}

func TestAStoredImageStaysAValue(t *testing.T) {
	for _, declared := range []string{"int", "varchar(9)", "json", "enum('a')", "date"} {
		c := schema.Typed("c", declared)
		c.Charset = "utf8mb4"
		for _, image := range []string{"1' OR '", `1\`, "01,02", "9x"} {
			if derived, err := Table(&schema.Table{}, schema.Key{c}, []string{image}); err == nil {
				t.Errorf("%s, %q: got %s", declared, image, derived)
			}
		}
	}
}
