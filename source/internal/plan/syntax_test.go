package plan

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/watch"
)

const formsSchema = `
	CREATE TABLE t (id INT PRIMARY KEY, owner VARCHAR(9) NOT NULL, maybe INT, doc JSON, word VARCHAR(9), ts TIMESTAMP NULL, latin2 INT);
	CREATE TABLE l (id INT PRIMARY KEY, t_id INT, v VARCHAR(9), KEY (t_id));
	CREATE TABLE staged (id INT, stage INT, lang VARCHAR(2), name VARCHAR(9), PRIMARY KEY (id, stage), UNIQUE (name, lang));
	CREATE TABLE raw (id BINARY(2) PRIMARY KEY, n INT NOT NULL UNIQUE, word VARCHAR(9) CHARSET utf8mb4 NOT NULL UNIQUE);
	INSERT INTO t VALUES (1, 'ann', NULL, '{"size": 2.5, "tags": ["z", "a"], "parts": [{"l": 8, "in": [2, 1]}]}', 'Smith', NULL, 0), (2, 'bo', 1, '{}', '', NULL, 0);
	INSERT INTO l VALUES (7, 1, 'b'), (8, 1, 'c'), (9, 1, 'b');
	INSERT INTO staged VALUES (1, 0, 'de', 'draft'), (1, 1, 'de', 'live'), (2, 0, 'de', 'other');
	INSERT INTO raw VALUES (X'0aff', -171, 'é');
	CREATE VIEW sized AS SELECT id, JSON_VALUE(doc, '$.size') AS size FROM t;
	CREATE VIEW spread AS SELECT t.id, COUNT(j.tag) AS n FROM t, JSON_TABLE(t.doc, '$.tags[*]' COLUMNS (tag VARCHAR(9) PATH '$')) j GROUP BY t.id;
	CREATE VIEW labelled AS SELECT CONCAT('item_', id) AS id, owner FROM t;
	CREATE VIEW counted AS SELECT l.t_id AS id, t.owner, COUNT(*) AS n FROM l JOIN t ON t.id = l.t_id GROUP BY l.t_id, t.owner;
	CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC NO SQL RETURN 2 * n;
	CREATE FUNCTION slug (s VARCHAR(20), n INT) RETURNS VARCHAR(20) DETERMINISTIC NO SQL
		BEGIN DECLARE cut VARCHAR(20) DEFAULT TRIM(LEADING 'a' FROM s); IF (n > 1) THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'too many'; END IF; RETURN CONCAT(cut, twice(n)); END;
	CREATE VIEW slugs AS SELECT id, slug(owner, id) AS slug FROM t;
	CREATE FUNCTION peeks (n INT) RETURNS INT DETERMINISTIC NO SQL RETURN TRIM((SELECT MAX(id) FROM l));
	CREATE FUNCTION asks (n INT) RETURNS INT DETERMINISTIC NO SQL RETURN peeks(n);
	CREATE FUNCTION dated (n INT) RETURNS DATE DETERMINISTIC NO SQL RETURN CURRENT_DATE;
	CREATE FUNCTION dice (n INT) RETURNS INT DETERMINISTIC NO SQL RETURN RAND() * n;
	CREATE FUNCTION setting (n INT) RETURNS INT DETERMINISTIC NO SQL RETURN @n`

// withNamesakes returns a setting of formsSchema, and what writes its database as a. and another with the same table names as b.
func withNamesakes(t *testing.T) (Setting, *strings.Replacer) {
	t.Helper()
	setting := newSetting(t, formsSchema)
	other := newSetting(t, `CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO t VALUES (1, 'far');
		CREATE FUNCTION twice (n INT) RETURNS INT DETERMINISTIC RETURN 22 * n; CREATE VIEW sized AS SELECT id, twice(id) AS size FROM t`)
	return setting, strings.NewReplacer("<a>", setting.Server.Database, "<b>", other.Server.Database)
}

func TestValidSQLGivesTheServersResult(t *testing.T) {
	setting, databases := withNamesakes(t)
	// reads are the columns whose change must be noticed. only is "mysql" or "mariadb" for one's own syntax.
	for _, c := range []struct{ keys, id, document, reads, only string }{
		{keys: selecting("SELECT t.id AS id, COUNT(*) AS n FROM t JOIN l ON l.t_id = t.id GROUP BY id"), id: "1", document: `{"id":1,"n":3}`, reads: "l.t_id"},
		{keys: selecting("SELECT l.t_id AS id, COUNT(*) AS n FROM l JOIN t ON l.t_id = t.id GROUP BY l.t_id"), id: "1", document: `{"id":1,"n":3}`, reads: "l.t_id"},
		{keys: selecting("SELECT CONCAT('t', t_id) AS _id, COUNT(*) AS n FROM t, l WHERE t.id = t_id GROUP BY t_id"), id: "t1", document: `{"n":3}`},
		{keys: selecting("SELECT t_id, COUNT(*) AS n FROM t LEFT JOIN l ON t.id = t_id WHERE v = 'b' GROUP BY 1") + ", id: t_id", id: "1", document: `{"t_id":1,"n":2}`, reads: "l.v"},
		{keys: "table: counted, id: id", id: "1", document: `{"id":1,"owner":"ann","n":3}`},
		{keys: selecting("SELECT s.id AS _id, COUNT(*) AS n FROM staged s JOIN l ON l.t_id = s.id WHERE stage = 1 GROUP BY s.id"), id: "1", document: `{"n":3}`, reads: "staged.stage"},
		{keys: selecting("SELECT id, name FROM (SELECT * FROM staged WHERE stage IN (1)) live") + ", id: id", id: "1", document: `{"id":1,"name":"live"}`},
		{keys: "table: staged, id: id, columns: [name], where: 1 = stage AND name <> ''", id: "1", document: `{"name":"live"}`},
		{keys: "table: staged, id: id, columns: [name], where: stage = 1", id: "2"},

		{keys: selecting("SELECT <a>.t.id, <b>.t.name FROM <a>.t LEFT JOIN <b>.t ON <b>.t.id = <a>.t.id"), id: "1", document: `{"id":1,"name":"far"}`, reads: "t.name"},
		{keys: selecting("SELECT <a>.t.id, GROUP_CONCAT(name) AS n FROM <a>.t JOIN <b>.t USING (id) GROUP BY <a>.t.id"), id: "1", document: `{"id":1,"n":"far"}`},
		{keys: selecting("SELECT <a>.sized.id, <b>.sized.size FROM <a>.sized LEFT JOIN <b>.sized ON <b>.sized.id = <a>.sized.id"), id: "1", document: `{"id":1,"size":22}`},

		{keys: "table: sized", id: "1", document: `{"id":1,"size":"2.5"}`, reads: "t.doc"},
		{keys: "table: t, no_columns: true, computed: {n: {sql: \"JSON_VALUE(doc, '$.no' RETURNING SIGNED DEFAULT -1 ON EMPTY ERROR ON ERROR)\"}}", id: "1", document: `{"n":-1}`, reads: "t.doc", only: "mysql"},
		{keys: "table: spread", id: "1", document: `{"id":1,"n":2}`, reads: "t.doc"},
		{keys: selecting("SELECT GROUP_CONCAT(tag) AS a, JSON_ARRAYAGG(tag) AS b FROM t JOIN JSON_TABLE(doc, '$.tags[*]' COLUMNS (tag VARCHAR(9) PATH '$')) AS j GROUP BY id"),
			id: "1", document: `{"a":"z,a","b":["z","a"]}`, reads: "t.doc"},
		{keys: selecting("SELECT GROUP_CONCAT(at, v, n) AS a FROM t JOIN JSON_TABLE(doc, '$.parts[*]' COLUMNS (at FOR ORDINALITY, l INT PATH '$.l', " +
			"NESTED PATH '$.in[*]' COLUMNS (n INT PATH '$'))) j JOIN l ON l.id = j.l GROUP BY t.id"), id: "1", document: `{"a":"1c2,1c1"}`, reads: "t.doc l.v"},
		{keys: selecting("SELECT j.* FROM t, JSON_TABLE((SELECT JSON_ARRAY(MAX(v)) FROM l WHERE t_id = t.id), '$[*]' COLUMNS (top VARCHAR(9) PATH '$')) j"),
			id: "1", document: `{"top":"c"}`, reads: "l.v l.t_id", only: "mariadb"},
		{keys: `table: t, columns: [id], where: "'a' IN (SELECT tag FROM JSON_TABLE(doc, '$.tags[*]' COLUMNS (tag VARCHAR(9) PATH '$')) j)"`, id: "1", document: `{"id":1}`, reads: "t.doc"},
		{keys: selecting("SELECT total FROM t JOIN (SELECT t_id, COUNT(*) FROM l GROUP BY t_id) AS d (of_t, total) ON of_t = id"), id: "1", document: `{"total":3}`, reads: "l.t_id", only: "mysql"},
		{keys: selecting("SELECT word SOUNDS LIKE 'Smyth' AS a, CONVERT(owner USING cp1251) AS b, _cp1251'x' AS c FROM t"), id: "1", document: `{"a":1,"b":"ann","c":"x"}`, reads: "t.word t.owner"},
		{keys: selecting("SELECT JSON_ARRAYAGG(v ORDER BY v DESC) AS a, JSON_ARRAYAGG(DISTINCT v) AS b, JSON_ARRAYAGG(l.id LIMIT 2) AS c, GROUP_CONCAT(v ORDER BY v LIMIT 1, 2) AS d " +
			"FROM t JOIN l ON t_id = t.id GROUP BY t.id"), id: "1", document: `{"a":["c","b","b"],"b":["b","c"],"c":[7,8],"d":"b,c"}`, reads: "l.v", only: "mariadb"},
		{keys: selecting("SELECT CAST(id AS VARCHAR(9)) AS a, COLUMN_GET(COLUMN_CREATE('k', owner), 'k' AS CHAR) AS b FROM t"), id: "1", document: `{"a":"1","b":"ann"}`, reads: "t.owner", only: "mariadb"},

		{keys: selecting("SELECT twice(id), <b>.twice(id) AS far FROM t WHERE twice(latin2) = 0"), id: "1", document: `{"twice(id)":2,"far":22}`, reads: "t.latin2"},
		{keys: "table: slugs", id: "1", document: `{"id":1,"slug":"nn2"}`, reads: "t.owner"},
		{keys: "table: slugs", id: "2", document: "too many"},

		{keys: selecting("SELECT HEX(id) AS _id, n FROM raw"), id: "0AFF", document: `{"n":-171}`},
		{keys: selecting("SELECT HEX(id) AS _id, n FROM raw"), id: "0aff"},
		{keys: selecting("SELECT CONCAT('n', HEX(n)) AS _id, n FROM raw"), id: "nFFFFFFFFFFFFFF55", document: `{"n":-171}`},
		{keys: selecting("SELECT LOWER(HEX(word)) AS _id, n FROM raw"), id: "c3a9", document: `{"n":-171}`},
		{keys: selecting("SELECT CONCAT('item_', id) AS id FROM t GROUP BY id") + ", id: id", id: "item_1", document: `{"id":"item_1"}`},
		{keys: selecting("SELECT CONCAT('item_', t.id) AS id, COUNT(*) AS n FROM t JOIN l ON t_id = t.id GROUP BY id") + ", id: id", id: "item_1", document: `{"id":"item_1","n":3}`},
		{keys: "table: labelled, id: id", id: "item_1", document: `{"id":"item_1","owner":"ann"}`},
		{keys: `table: t, id: "{owner}-{id}", columns: [id]`, id: "ann-1", document: `{"id":1}`, reads: "t.owner"},
		{keys: `table: t, id: "{owner}-{id}", columns: [id]`, id: "Ann-1"},
		{keys: selecting("SELECT CONCAT(owner, '-', id) AS _id, word FROM t"), id: "bo-1"},
	} {
		if c.only != "" && setting.Server.MariaDB != (c.only == "mariadb") {
			continue
		}
		p, err := planOf(t, setting, databases.Replace(c.keys))
		if err != nil {
			t.Errorf("%s: %v", c.keys, err)
			continue
		}
		documents, err := p.Read(t.Context(), []string{c.id})
		if err != nil {
			if !model.IsError[*model.RowError](err) || !strings.Contains(err.Error(), c.document) {
				t.Errorf("%s: %v", c.keys, err)
			}
		} else if got := string(documents[0].Body) + documents[0].Failure; got != c.document {
			t.Errorf("%s\n got %s\nwant %s\n%s", c.keys, got, c.document, p.Queries(c.id))
		}
		if d, found := lists.Find(p.Dependencies(), func(d model.Dependency) bool { return d.Reconcile || d.EveryRoot }); found {
			t.Errorf("%s: no path leads from %s", c.keys, d.Table)
		}
		var watched []string
		for _, w := range p.Watches() {
			for _, column := range w.Updates {
				watched = append(watched, w.Table.Name.Table+"."+column.Name)
			}
		}
		for column := range strings.FieldsSeq(c.reads) {
			if !slices.Contains(watched, column) {
				t.Errorf("%s: %s is not among the watched columns %q", c.keys, column, watched)
			}
		}
	}
}

func TestAChangeLeadsToTheRowsWhoseJSONNamesIt(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE t (id INT PRIMARY KEY, links JSON); CREATE TABLE l (id INT PRIMARY KEY, v INT);
		INSERT INTO t VALUES (1, '[7]'), (2, '[8, 7]'), (3, NULL), (4, '[9]'), (5, '["8"]'); INSERT INTO l VALUES (7, 0), (8, 0)`)
	p, err := planOf(t, setting, selecting("SELECT SUM(v) AS v FROM t, JSON_TABLE(links, '$[*]' COLUMNS (link INT PATH '$')) j JOIN l ON l.id = link GROUP BY t.id"))
	must(t, err)
	byKey := lists.First(p.Watches()[1].New, func(e *watch.Effect) bool { return e.Lookup != nil && e.Lookup.Columns != nil })
	ids, err := p.Resolve(t.Context(), byKey.Lookup.With([]string{"8"}), nil, 10)
	must(t, err)
	if got := slices.Compact(slices.Sorted(slices.Values(ids))); !slices.Equal(got, []string{"2", "5"}) {
		t.Errorf("row 8 leads to %q, want 2 and 5", got)
	}
}

func TestWhatOnlyLooksLikeThoseFormsIsRefused(t *testing.T) {
	setting, databases := withNamesakes(t)
	for keys, want := range map[string]string{
		selecting("SELECT t_id, COUNT(*) AS n FROM t LEFT JOIN l ON t.id = t_id GROUP BY t_id"):       `grouping lacks`,
		selecting("SELECT t_id, COUNT(*) AS n FROM t JOIN l ON t.id = t_id OR v = 'b' GROUP BY t_id"): `grouping lacks`,
		selecting("SELECT v, COUNT(*) AS n FROM t JOIN l ON t.id = v GROUP BY v"):                     `grouping lacks`,
		selecting("SELECT t.id AS v, COUNT(*) AS n FROM t JOIN l ON t.id = t_id GROUP BY v"):          `grouping lacks`,
		"table: staged, id: id, where: stage = 1 OR stage = 2":                                        `not a unique key`,
		selecting("SELECT s.id AS _id FROM staged s LEFT JOIN l ON stage = 1"):                        `not a unique key`,
		`table: t, id: "{maybe}-{id}"`:                                                                              `NULL in maybe would have no id`,
		selecting("SELECT CONVERT(owner USING latin2) AS a FROM t"):                                                 `has latin2, which may be a column`,
		selecting("SELECT JSON_VALUE(doc, '$.a' DEFAULT word ON EMPTY) AS a FROM t"):                                `has word, which may be a column`,
		selecting("SELECT JSON_VALUE(doc, '$.a' DEFAULT (SELECT MAX(v) FROM l) ON EMPTY) AS a FROM t"):              `not SQL that Tidemark can read`,
		selecting("SELECT JSON_VALUE(doc, '$.a' DEFAULT CURRENT_DATE ON EMPTY) AS a FROM t"):                        `not SQL that Tidemark can read`,
		selecting("SELECT CONVERT(RAND() USING cp1251) AS a FROM t"):                                                `RAND\(\)`,
		selecting("SELECT n FROM t, JSON_TABLE(JSON_ARRAY(NOW()), '$[*]' COLUMNS (n TEXT PATH '$')) j"):             `NOW\(\)`,
		selecting("SELECT sized.id, <b>.sized.size FROM <a>.sized JOIN <b>.sized ON <b>.sized.size = <a>.sized.id"): `give it an alias`,
		selecting("SELECT peeks(id) AS a FROM t"):                                                                   `function .*peeks reads or writes a table \(FROM l\)`,
		"table: t, where: asks(id) > 0":                                                                             `function .*peeks reads or writes a table`,
		selecting("SELECT dated(id) AS a FROM t"):                                                                   `dated reads CURRENT_DATE`,
		selecting("SELECT dice(id) AS a FROM t"):                                                                    `dice reads RAND`,
		selecting("SELECT setting(id) AS a FROM t"):                                                                 `setting reads a variable`,
		"table: t, where: NOW() < word + INTERVAL 1 DAY":                                                            `word, which is no date`,
		"table: t, where: NOW() < ts + INTERVAL 1 MONTH":                                                            `NOW\(\)`,
	} {
		_, err := planOf(t, setting, databases.Replace(keys))
		if _, mistake := errors.AsType[*model.ConfigError](err); !mistake || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%s\n got %v\nwant %s", keys, err, want)
		}
	}
}
