package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

// wantDocument fails unless the document, or else its failure, holds the text.
func wantDocument(t *testing.T, setting Setting, keys, id, want string) {
	t.Helper()
	p, err := planOf(t, setting, keys)
	if err != nil {
		t.Errorf("%s: %v", keys, err)
		return
	}
	var got string
	if documents, err := p.Read(t.Context(), []string{id}); err == nil {
		got = string(documents[0].Body) + documents[0].Failure
	} else if model.IsError[*model.RowError](err) {
		got = err.Error()
	} else {
		t.Errorf("%s: %v", keys, err)
	}
	if !strings.Contains(got, want) {
		t.Errorf("%s\n got %s\nwant %s\n%s", keys, got, want, p.Queries(id))
	}
}

const jsonSchema = `
	CREATE TABLE p (id INT PRIMARY KEY, n INT, j JSON);
	CREATE TABLE c (id INT PRIMARY KEY, p INT, v INT, z INT(5) ZEROFILL, d DECIMAL(30,2), f DOUBLE, u BIGINT UNSIGNED,
		s VARCHAR(9), long_text TEXT, e ENUM('x'), day DATE, made DATETIME, raw VARBINARY(9), KEY (p));
	CREATE TABLE words (word VARCHAR(9) CHARACTER SET latin1 PRIMARY KEY, p INT, d DECIMAL(30,2));
	CREATE TABLE repeats (p INT, d DECIMAL(30,2));
	INSERT INTO p VALUES (1, 1, '{"a": 1}'), (2, 0, NULL);
	INSERT INTO c (id, p, v, z, d, f, s, day) VALUES
		(10, 1, 6, 7, 1.10, 0.1, 'b', '2026-06-25'), (-9, 1, 5, 0, 12345678901234567.89, 1.2345678901234568e-300, 'a', '2026-06-24');
	INSERT INTO words VALUES ('Zoo', 1, 1.10), ('été', 1, 12345678901234567.89);
	INSERT INTO repeats VALUES (1, 10.10), (1, 9.10), (1, 10.10);
	CREATE VIEW lists AS SELECT p.id, COALESCE((SELECT JSON_ARRAYAGG(d) FROM c WHERE c.p = p.id), JSON_ARRAY()) AS a FROM p`

// grouped selects a value from the children of each parent.
func grouped(value string) string {
	return selecting("SELECT " + value + " AS a FROM p LEFT JOIN c ON c.p = p.id GROUP BY p.id")
}

func TestJSONKeepsItsValues(t *testing.T) {
	setting := newSetting(t, jsonSchema)
	const decimals, list = `[12345678901234567.89,1.10]`, "(SELECT JSON_ARRAYAGG(v) FROM c WHERE c.p = p.id)"
	for keys, want := range map[string]string{
		grouped("JSON_ARRAYAGG(d)"):                                          decimals,
		grouped("JSON_ARRAYAGG(d + 0)"):                                      decimals,
		grouped("JSON_ARRAYAGG(f)"):                                          `[1.2345678901234568e-300,0.1]`,
		grouped("JSON_ARRAYAGG(JSON_OBJECT('r', raw))"):                      `[{"r":null},{"r":null}]`,
		grouped("JSON_ARRAYAGG(z)"):                                          `[0,7]`,
		grouped("JSON_ARRAYAGG(JSON_OBJECT('d', d))"):                        `[{"d":12345678901234567.89},{"d":1.10}]`,
		grouped("JSON_OBJECT('k', JSON_ARRAYAGG(JSON_ARRAY(d)))"):            `{"k":[[12345678901234567.89],[1.10]]}`,
		grouped("JSON_EXTRACT(JSON_ARRAYAGG(d), '$[0]')"):                    `12345678901234567.89`,
		grouped("JSON_ARRAY(JSON_ARRAYAGG(d), JSON_ARRAYAGG(s))"):            `[` + decimals + `,["a","b"]]`,
		grouped("JSON_ARRAY(JSON_ARRAYAGG(d), GROUP_CONCAT(s))"):             `[` + decimals + `,"a,b"]`,
		grouped("JSON_ARRAYAGG(v > 5)"):                                      `[false,true]`,
		grouped("JSON_ARRAYAGG(JSON_ARRAY(d > 2,d))"):                        `[[true,12345678901234567.89],[false,1.10]]`,
		grouped("JSON_ARRAY(COUNT(*),p.n > 0,NULL = 1)"):                     `[2,true,null]`,
		grouped("JSON_OBJECTAGG(s, v > 5)"):                                  `{"a":false,"b":true}`,
		grouped("COALESCE(JSON_ARRAYAGG(v), JSON_ARRAY())"):                  `[5,6]`,
		selecting("SELECT COALESCE(" + list + ", JSON_ARRAY()) a FROM p"):    `[5,6]`,
		selecting("SELECT IFNULL(j, JSON_OBJECT()) a FROM p"):                `{"a":1}`,
		selecting("SELECT IF(n, " + list + ", NULL) a FROM p"):               `[5,6]`,
		selecting("SELECT CASE WHEN n THEN j END a FROM p"):                  `{"a":1}`,
		selecting("SELECT JSON_REMOVE(j, '$.b') a FROM p"):                   `{"a":1}`,
		selecting("SELECT MAX(j) a FROM p GROUP BY id"):                      `{"a":1}`,
		selecting("SELECT (SELECT j FROM p q WHERE q.id = p.id) a FROM p"):   `{"a":1}`,
		selecting("SELECT COALESCE(" + list + ", 'none') = 'none' a FROM p"): `0`,
		selecting("SELECT COALESCE(JSON_ARRAY(n), 'none') a FROM p"):         `"[1]"`,

		selecting("SELECT a FROM p JOIN (SELECT 1 id, JSON_ARRAY(1) a UNION ALL SELECT 2, NULL) u USING (id)"):                        `[1]`,
		selecting("SELECT JSON_ARRAYAGG(word) a FROM p JOIN words w ON w.p = p.id GROUP BY p.id"):                                     `["été","Zoo"]`,
		selecting("SELECT JSON_ARRAYAGG(IF(word = 'Zoo', 5, d > 0) + 0) a FROM p JOIN words w ON w.p = p.id GROUP BY p.id"):           `[1,5]`,
		selecting("SELECT JSON_ARRAYAGG(d) a FROM p JOIN words w ON w.p = p.id GROUP BY p.id"):                                        decimals,
		selecting("SELECT JSON_ARRAYAGG(d) a FROM p JOIN repeats r ON r.p = p.id GROUP BY p.id"):                                      `[9.10,10.10,10.10]`,
		selecting("SELECT JSON_ARRAYAGG(c.d) a FROM p JOIN c ON c.p = p.id JOIN words w ON w.p = p.id GROUP BY p.id"):                 `[12345678901234567.89,12345678901234567.89,1.10,1.10]`,
		selecting("SELECT JSON_ARRAYAGG(l) a FROM p JOIN (SELECT p, JSON_ARRAYAGG(d) l FROM c GROUP BY p) g ON g.p = id GROUP BY id"): `[` + decimals + `]`,

		"table: lists, columns: [a]": decimals,
		"table: p, no_columns: true, include: {a: {table: lists, join: {id: id}, value: a}}":                    decimals,
		"table: p, no_columns: true, computed: {a: {sql: (SELECT JSON_ARRAYAGG(d) FROM c WHERE c.p = p.id)}}":   decimals,
		"table: p, no_columns: true, computed: {a: {sql: j}}":                                                   `{"a":1}`,
		"table: p, no_columns: true, include: {a: {table: c, join: {p: id}, many: true, value: JSON_ARRAY(v)}}": `[[5],[6]]`,
	} {
		wantDocument(t, setting, keys, "1", `{"a":`+want+`}`)
	}
	wantDocument(t, setting, grouped("JSON_ARRAYAGG(d)"), "2", `{"a":[null]}`)
	wantDocument(t, setting, "table: lists", "2", `{"id":2,"a":[]}`)
}

func kindsOf(f model.Field) string {
	if f.Kind != model.FieldObject {
		return map[model.FieldKind]string{
			model.FieldInteger: "integer", model.FieldUnsigned: "unsigned", model.FieldNumber: "number", model.FieldBoolean: "boolean",
			model.FieldKeyword: "keyword", model.FieldString: "string", model.FieldText: "text", model.FieldSQLTime: "time",
			model.FieldKeyed: "keyed", model.FieldOpaque: "opaque",
		}[f.Kind]
	}
	var members []string
	for _, member := range f.Fields {
		members = append(members, member.Name+":"+kindsOf(member))
	}
	return fmt.Sprint(members)
}

func TestJSONIsMappedByWhatTheSQLPutsInIt(t *testing.T) {
	setting := newSetting(t, jsonSchema)
	check := func(setting Setting, keys, want string) {
		p, err := planOf(t, setting, keys)
		must(t, err)
		if got := kindsOf(p.Fields()[0]); got != want {
			t.Errorf("%s\n got %s\nwant %s", keys, got, want)
		}
	}
	const times = "JSON_ARRAYAGG(JSON_OBJECT('day', day, 'made', made))"
	for keys, want := range map[string]string{
		grouped("JSON_ARRAYAGG(s)"): "string",
		grouped("JSON_ARRAYAGG(JSON_OBJECT('d', d, 'e', e, 'l', long_text, 'r', raw, 'u', u, 'v', v))"):       "[d:number e:keyword l:text r:opaque u:unsigned v:integer]",
		grouped("JSON_OBJECT('n', COUNT(*), 'sum', SUM(d), 'in', JSON_OBJECT('s', JSON_ARRAYAGG(UPPER(s))))"): "[in:[s:string] n:integer sum:number]",
		grouped("JSON_OBJECT('b', n > 0, 'either', COALESCE(n > 0, n IS NULL), 'j', j, 'null', NULL)"):        "[b:boolean either:keyword j:opaque null:opaque]",
		grouped(times): "[day:time made:time]",
		grouped("IF(COUNT(v), JSON_ARRAYAGG(v), JSON_ARRAY())"):                              "integer",
		grouped("IF(n, JSON_OBJECT('a', 1), JSON_OBJECT('a', 1.5, 'b', 1))"):                 "[a:number b:integer]",
		grouped("COALESCE(JSON_OBJECTAGG(s, v), JSON_OBJECT())"):                             "keyed",
		grouped("JSON_ARRAY(1, 'a')"):                                                        "string",
		grouped("JSON_ARRAY(1, JSON_OBJECT('a', 1))"):                                        "opaque",
		grouped("JSON_OBJECT('a', 1, 'a.b', 2)"):                                             "opaque",
		grouped("JSON_OBJECT('', 1)"):                                                        "opaque",
		grouped("JSON_OBJECTAGG(s, j)"):                                                      "opaque",
		grouped("COALESCE(j, JSON_ARRAY(1))"):                                                "opaque",
		grouped("JSON_SET(JSON_OBJECT('a', 1), '$.a', 'x')"):                                 "opaque",
		"table: lists, columns: [a]":                                                         "number",
		"table: lists, no_columns: true, computed: {b: {sql: \"JSON_OBJECT('a', a)\"}}":      "[a:number]",
		"table: p, no_columns: true, include: {l: {table: lists, join: {id: id}}}":           "[id:integer a:number]",
		"table: p, no_columns: true, include: {l: {table: lists, join: {id: id}, value: a}}": "number",
	} {
		check(setting, keys, want)
	}
	check(inZone(t, setting, "Asia/Shanghai"), grouped(times), "[day:time made:keyword]")
}

func TestRowsThatDifferOnlyInCaseHaveOneOrder(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE p (id INT PRIMARY KEY);
		CREATE TABLE c (id INT PRIMARY KEY, p INT, s VARCHAR(4) COLLATE utf8mb4_general_ci);
		INSERT INTO p VALUES (1), (2);
		INSERT INTO c VALUES (1, 1, 'a'), (2, 1, 'A'), (3, 2, 'A'), (4, 2, 'a')`)
	keys := selecting("SELECT GROUP_CONCAT(d.s) AS a FROM p JOIN (SELECT p, s FROM c) d ON d.p = p.id GROUP BY p.id")
	wantDocuments(t, documentsOf(t, setting, keys, "1", "2"), `{"a":"A,a"}`, `{"a":"A,a"}`)
}
