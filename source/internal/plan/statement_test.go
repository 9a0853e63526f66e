package plan

import (
	"context"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

const statementsSchema = `SET time_zone = '+00:00';
	CREATE TABLE p (id INT PRIMARY KEY, sku VARCHAR(9) NOT NULL UNIQUE, b INT, ts TIMESTAMP NULL, tags VARCHAR(9), KEY (b));
	CREATE TABLE b (id INT PRIMARY KEY, name VARCHAR(9));
	CREATE TABLE c (id INT PRIMARY KEY, p INT, b INT, n INT NOT NULL, KEY (p), KEY (b));
	INSERT INTO p VALUES (1, 'a', 1, '2026-06-24 20:00', '1,2'), (2, 'b', NULL, NULL, '');
	INSERT INTO b VALUES (1, 'Acme'), (2, 'Bolt');
	INSERT INTO c VALUES (1, 1, 2, 5), (2, 1, 1, 5);
	CREATE VIEW named AS SELECT p.id AS ID, b.name FROM p LEFT JOIN b ON b.id = p.b;
	CREATE VIEW nested AS SELECT ID, UPPER(name) AS loud FROM named;
	CREATE VIEW totals AS SELECT p, SUM(n) AS total FROM c GROUP BY p;
	CREATE VIEW keyless AS SELECT b FROM p`

func selecting(sql string) string { return "select: " + strconv.Quote(sql) }

func TestStatementsGiveTheirDocumentsAndPaths(t *testing.T) {
	setting := inZone(t, newSetting(t, statementsSchema), "Asia/Shanghai")
	for _, c := range []struct{ keys, id, document, paths string }{
		{selecting("SELECT p.id, b.name brand, COUNT(*) FROM p JOIN b ON b.id = p.b JOIN c ON c.p = p.id GROUP BY p.id ORDER BY 2; -- all"),
			"1", `{"id":1,"brand":"Acme","COUNT(*)":2}`, "b.id = p.b; c.p = p.id"},
		{selecting("SELECT CONCAT('p-', sku) AS _id, name FROM b, p WHERE p.b = b.id"), "p-a", `{"name":"Acme"}`, "b.id = p.b"},
		{selecting("SELECT sku AS code FROM p") + ", id: code", "a", `{"code":"a"}`, ""},
		{selecting("SELECT p.id, name FROM b RIGHT JOIN p ON p.b = b.id"), "2", `{"id":2,"name":null}`, "b.id = p.b"},
		{selecting("SELECT GROUP_CONCAT(name) AS names, JSON_ARRAYAGG(c.id) AS ids FROM p JOIN c ON c.p = p.id JOIN b ON b.id = c.b GROUP BY p.id") + ", fields: {names: {split: ','}}",
			"1", `{"names":["Bolt","Acme"],"ids":[1,2]}`, "c.p = p.id; b.id = c.b, c.p = p.id"},
		{selecting("WITH t AS (SELECT p, MAX(b) AS b FROM c GROUP BY p) SELECT name FROM p JOIN t ON t.p = p.id JOIN b ON b.id = t.b"),
			"1", `{"name":"Bolt"}`, "c.p = p.id; b.id = c.b, c.p = p.id"},
		{selecting("WITH t (of_p, total) AS (SELECT p, SUM(n) FROM c GROUP BY p) SELECT total FROM p JOIN t ON t.of_p = p.id"), "1", `{"total":10}`, "c.p = p.id"},
		{selecting("SELECT CONCAT('p-', p.id) AS _id, COUNT(*) AS n FROM p JOIN c ON c.p = p.id GROUP BY p.id"), "p-1", `{"n":2}`, "c.p = p.id"},
		{selecting("SELECT GROUP_CONCAT(b.id) AS ids FROM p LEFT JOIN (c JOIN b ON c.n = b.id) ON p.b = b.id GROUP BY p.id"), "1", `{"ids":null}`, "c.n = b.id, b.id = p.b; b.id = p.b"},
		{selecting("SELECT (SELECT b FROM c WHERE c.p = p.id ORDER BY n DESC LIMIT 1) AS last FROM p"), "1", `{"last":1}`, "c.p = p.id"},
		{selecting("SELECT COUNT(c.id) AS n FROM p CROSS JOIN b LEFT JOIN c ON c.p = p.id AND c.b = b.id GROUP BY p.id"), "1", `{"n":2}`, "every root; c.p = p.id"},
		{selecting("SELECT n FROM p JOIN (SELECT p, n FROM c ORDER BY n LIMIT 1) least ON least.p = p.id"), "1", `{"n":5}`, "none"},
		{selecting("SELECT id FROM p WHERE id NOT IN (SELECT p FROM c)"), "2", `{"id":2}`, "p.id = c.p OR c.p IS NULL"},
		{selecting("SELECT id FROM p WHERE id NOT IN (SELECT n FROM c)"), "2", `{"id":2}`, "c.n = p.id"},
		{selecting("SELECT COUNT(*) AS n FROM p JOIN b ON FIND_IN_SET(b.id, tags) GROUP BY p.id"), "1", `{"n":2}`, "FIND_IN_SET(b.id, p.tags)"},
		{selecting("WITH RECURSIVE up (id) AS (SELECT 1 UNION SELECT b.id FROM up JOIN b ON b.id = up.id + 1) SELECT (SELECT MAX(id) FROM up) AS top FROM p"), "1", `{"top":2}`, "every root"},
		{selecting("SELECT ts, DATE(ts) AS day, ts + INTERVAL 1 HOUR AS later FROM p WHERE ts < NOW() + INTERVAL 50 YEAR"),
			"1", `{"ts":"2026-06-24T20:00:00Z","day":"2026-06-25","later":"2026-06-24T21:00:00Z"}`, ""},
		{selecting("SELECT p.id FROM p JOIN c ON c.p = p.id"), "1", "several rows", "c.p = p.id"},
		{selecting("SELECT (SELECT n FROM c WHERE c.p = p.id) AS n FROM p"), "1", "more than 1 row", "c.p = p.id"},
		{selecting("SELECT LENGTH(GROUP_CONCAT(REPEAT('x', 600))) AS n FROM p JOIN c ON c.p = p.id GROUP BY p.id"), "1", "max_document_bytes", "c.p = p.id"},
		{selecting("SELECT p.*, b.name FROM p JOIN b ON b.id = p.b") + ", columns: [sku], where: name <> '', computed: {low: {sql: LOWER(name)}}, " +
			"include: {cs: {table: c, join: {p: id}, many: true, value: id}, same: {table: b, join: {name: name}, order_by: id, value: id}}",
			"1", `{"sku":"a","low":"acme","cs":[1,2],"same":1}`, "b.id = p.b; c.p = p.id; b.name = b.name, b.id = p.b"},
		{"table: nested, id: ID", "1", `{"ID":1,"loud":"ACME"}`, "b.id = p.b"},
		{"table: p, no_columns: true, include: {sum: {table: totals, join: {p: id}, value: total}}", "1", `{"sum":10}`, "c.p = p.id"},
		{"table: p, columns: [id], where: 'id IN (SELECT p FROM totals WHERE total > 9)', computed: {n: {sql: (SELECT name FROM b WHERE b.id = p.b)}}",
			"1", `{"id":1,"n":"Acme"}`, "c.p = p.id; b.id = p.b"},
	} {
		p, err := planOf(t, setting, c.keys)
		if err != nil {
			t.Errorf("%s: %v", c.keys, err)
			continue
		}
		var paths []string
		for _, d := range p.Dependencies()[1:] {
			paths = append(paths, strings.Join(d.Path, ", "))
			if d.Reconcile {
				paths[len(paths)-1] = "none"
			} else if d.EveryRoot {
				paths[len(paths)-1] = "every root"
			}
		}
		got := ""
		if documents, err := p.Read(t.Context(), []string{c.id}); err == nil {
			got = string(documents[0].Body) + documents[0].Failure
		} else if _, ofRow := errors.AsType[*model.RowError](err); ofRow {
			got = err.Error()
		} else {
			t.Errorf("%s: %v", c.keys, err)
		}
		if !strings.Contains(got, c.document) || strings.Join(paths, "; ") != c.paths {
			t.Errorf("%s\n got %s by %q\nwant %s by %q\n%s", c.keys, got, strings.Join(paths, "; "), c.document, c.paths, p.Queries(c.id))
		}
	}
}

// MySQL 8.4.2 gets most of these wrong under the plan that it would choose for these rows and keys.
func TestSubqueriesKeepTheirConditions(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE p (id INT PRIMARY KEY, k INT NOT NULL);
		CREATE TABLE c (id INT PRIMARY KEY, p INT, KEY (p));
		INSERT INTO p VALUES (1, 1), (2, 2), (3, 3);
		INSERT INTO c VALUES (1, 2), (2, 2);
		CREATE VIEW filled AS SELECT COALESCE(p, 1) AS p FROM c;
		CREATE VIEW firsts AS SELECT id FROM c ORDER BY id LIMIT 9;
		ANALYZE TABLE p, c`)
	for keys, want := range map[string]string{
		"table: p, columns: [id], where: k IN (SELECT p FROM filled)":                                                                    `{"id":2}`,
		selecting("SELECT id FROM p WHERE k = ANY ((SELECT p FROM filled))"):                                                             `{"id":2}`,
		selecting("SELECT k IN (SELECT id FROM firsts WHERE id + k > 2) AS n FROM p"):                                                    `{"n":0}{"n":1}{"n":0}`,
		selecting("SELECT id FROM p WHERE k = 3 OR k <> ALL (SELECT*FROM firsts WHERE id + k > 2)"):                                      `{"id":1}{"id":3}`,
		selecting("SELECT c.id AS n FROM p LEFT JOIN c ON c.id = p.id AND c.id IN (SELECT f.* FROM firsts f WHERE f.id + k > 2)"):        `{"n":null}{"n":2}{"n":null}`,
		selecting("SELECT id FROM p WHERE k IN (SELECT 3 UNION ALL (SELECT * FROM firsts WHERE id + k > 2))"):                            `{"id":2}{"id":3}`,
		selecting("SELECT id FROM p WHERE k IN (SELECT /*+ NO_BNL() */ DISTINCT p FROM (SELECT p FROM c GROUP BY p) g WHERE g.p <= id)"): `{"id":2}`,
	} {
		p, err := planOf(t, setting, keys)
		must(t, err)
		documents, err := p.Read(t.Context(), strings.Fields("1 2 3 5 7 9"))
		must(t, err)
		got := ""
		for _, d := range documents {
			got += string(d.Body) + d.Failure
		}
		if got != want {
			t.Errorf("%s\n got %s\nwant %s\n%s", keys, got, want, p.Queries("1"))
		}
	}
}

func TestStatementsAreRefusedWithTheWayOut(t *testing.T) {
	setting := newSetting(t, statementsSchema)
	for sql, want := range map[string]string{
		"DELETE FROM p":                                         `not a SELECT.*read-only`,
		"WITH t AS (SELECT 1) DELETE FROM p":                    `not a SELECT`,
		"SELECT id FROM p; DELETE FROM p":                       `2 statements; give one`,
		"SELECT id FROM p INTO OUTFILE 'x'":                     `INTO.*remove`,
		"SELECT id FROM p FOR UPDATE":                           `locking clause.*remove`,
		"SELECT (SELECT 1 FROM b LOCK IN SHARE MODE) x FROM p":  `locking clause`,
		"SELECT id FROM p /*!50000 FOR UPDATE */":               `comment that MySQL would execute`,
		"SELECT id FROM p LIMIT 10":                             `LIMIT.*remove it`,
		"SELECT * FROM (SELECT id FROM p LIMIT 10) t":           `LIMIT.*remove it`,
		"SELECT id FROM p UNION SELECT id FROM b":               `UNION.*under sources`,
		"SELECT id FROM p GROUP BY id WITH ROLLUP":              `ROLLUP`,
		"SELECT p, SUM(n) AS n FROM c GROUP BY p":               `grouping lacks the key of c.*start FROM`,
		"SELECT COUNT(*) AS n FROM p":                           `grouping lacks`,
		"SELECT DISTINCT b FROM p":                              `DISTINCT.*select its key`,
		"SELECT id, RANK() OVER (ORDER BY b) AS r FROM p":       `window.*PARTITION BY`,
		"SELECT id, RAND() AS r FROM p":                         `RAND\(\).*store its value`,
		"SELECT id, NOW() AS r FROM p":                          `NOW\(\).*bare column`,
		"SELECT id, @n := 1 AS r FROM p":                        `a variable`,
		"SELECT tripled(id) AS r FROM p":                        `TRIPLED\(\) is not among`,
		"SELECT * FROM p JOIN b ON b.id = p.b":                  `two columns called "id".*AS`,
		"SELECT id FROM p WHERE ts > :sql_last_value":           `Logstash.*remove`,
		"SELECT nothing FROM p":                                 `MySQL refuses it.*nothing`,
		"SELECT _rowid FROM p":                                  `which column "_rowid"`,
		"SELECT id FROM q":                                      `no table`,
		"SELECT 1":                                              `no table whose rows`,
		"SELECT *, 1 AS one FROM keyless":                       `leaves out some of the key \(id\).*select it there`,
		"SELECT id + 1 AS _id FROM p":                           `_id would not lead back.*CONCAT`,
		"SELECT b AS _id FROM p":                                `not a unique key`,
		"SELECT CONCAT(p.id, '-', b.id) AS _id FROM p, b":       `two tables`,
		"SELECT id FROM p, information_schema.ENGINES":          `ENGINES`,
		"SELECT id FROM p, performance_schema.global_variables": `engine PERFORMANCE_SCHEMA`,
	} {
		_, err := planOf(t, setting, selecting(sql))
		if _, mistake := errors.AsType[*model.ConfigError](err); !mistake || !regexp.MustCompile(`^indexes\.i\.select: .*`+want).MatchString(err.Error()) {
			t.Errorf("%s\n got %v\nwant %s", sql, err, want)
		}
	}
}

// counting is a server that adds up the rows which its queries make MySQL read.
type counting struct {
	*conn.Server
	rows *int
}

func (s counting) Query(ctx context.Context, query string, visit func(conn.Row) error) error {
	return s.Consistent(ctx, func(view conn.Querier) error {
		count := func(sign int) error {
			counters, err := conn.Rows(ctx, view, "SHOW SESSION STATUS LIKE 'Handler_read%'")
			for _, counter := range counters {
				n, malformed := strconv.Atoi(counter[1])
				*s.rows, err = *s.rows+sign*n, errors.Join(err, malformed)
			}
			return err
		}
		return errors.Join(count(-1), view.Query(ctx, query, visit), count(1))
	})
}

func TestADocumentReadsItsOwnRowsOfADerivedTable(t *testing.T) {
	setting := newSetting(t, statementsSchema+`; DELETE FROM c; DELETE FROM p; CREATE TABLE d (n INT PRIMARY KEY);
		INSERT INTO d WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 999) SELECT n FROM d;
		INSERT INTO p (id, sku, b) SELECT n, n, n FROM d;
		INSERT INTO c SELECT 200 * d.n + e.n, d.n, d.n, 1 FROM d, d e WHERE e.n < 200;
		ANALYZE TABLE p, c`)
	for _, keys := range []string{
		selecting("SELECT total FROM p LEFT JOIN (SELECT p, SUM(n) AS total FROM c GROUP BY p) t ON t.p = p.id"),
		selecting("WITH t AS (SELECT b, SUM(n) AS total FROM c GROUP BY b) SELECT total FROM p JOIN t USING (b)"),
		selecting("WITH t (id, total) AS (SELECT p, SUM(n) FROM c GROUP BY p) SELECT total FROM p JOIN t USING (id)"),
		selecting("SELECT total FROM p JOIN totals ON totals.p = p.id"),
		selecting("SELECT 200 AS total FROM p WHERE id IN (SELECT p FROM totals WHERE total = 200)"),
		selecting("SELECT 200 AS total FROM p WHERE b NOT IN (SELECT b FROM c WHERE c.p = p.id AND n = 2)"),
		"table: p, no_columns: true, computed: {total: {sql: (SELECT total FROM totals WHERE totals.p = p.id)}}",
	} {
		p, err := planOf(t, setting, keys)
		must(t, err)
		rows := 0
		p.reader.Server = counting{setting.Server, &rows}
		documents, err := p.Read(t.Context(), []string{"7", "8"})
		must(t, err)
		if got := string(documents[0].Body); got != `{"total":200}` || rows < 400 || rows >= 1000 {
			t.Errorf("%s gave %s from %d rows\n%s", keys, got, rows, p.Queries("7"))
		}
	}
}
