package plan

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

func TestIDsAreMySQLsOwnText(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE t (id INT(5) ZEROFILL PRIMARY KEY, d DECIMAL(6,2) ZEROFILL NOT NULL UNIQUE, y YEAR NOT NULL UNIQUE,
			s SET('a', 'b', 'c') NOT NULL UNIQUE, f FLOAT NOT NULL UNIQUE, b BIT(8) NOT NULL UNIQUE, UNIQUE (id, d));
		INSERT INTO t VALUES (7, 0.5, 0, 'a,c', 1, 1), (0, 1234.5, 2026, '', 2, 2), (1234567, 10, 1999, 'b', 3, 3);
		CREATE VIEW v AS SELECT id, CONCAT('inv', id) AS code FROM t`)
	for _, sql := range []string{
		"SELECT CONCAT('inv', id) AS _id, y FROM t", "SELECT CAST(id AS CHAR) AS _id, y FROM t", "SELECT CONCAT_WS('-', id, d) AS _id, y FROM t",
		"SELECT CONCAT('y', y) AS _id, y FROM t", "SELECT CONCAT('<', s, '>') AS _id, y FROM t", "SELECT code AS _id, id FROM v",
	} {
		p, err := planOf(t, setting, selecting(sql))
		must(t, err)
		rows, err := conn.Rows(t.Context(), setting.Server, sql)
		must(t, err)
		for _, row := range rows {
			documents, err := p.Read(t.Context(), row[:1])
			must(t, err)
			if !strings.HasSuffix(string(documents[0].Body), ":"+row[1]+"}") {
				t.Errorf("%s: id %q gives %q, want the row of %s", sql, row[0], documents[0].Body, row[1])
			}
		}
	}
	p, err := planOf(t, setting, selecting("SELECT CONCAT('inv', id) AS _id, y FROM t"))
	must(t, err)
	absent, err := p.Absent(t.Context(), []string{"inv7", "inv00007", "inv000007"})
	must(t, err)
	wantDocuments(t, absent, "inv7", "inv000007")
	wantDocument(t, setting, selecting("SELECT id AS _id, y FROM t"), "7", `{"y":0}`)
	wantDocument(t, setting, "table: v, id: code", "inv00007", `{"id":7,"code":"inv00007"}`)
	for _, column := range []string{"f", "b"} {
		_, err := planOf(t, setting, selecting("SELECT CONCAT('p', "+column+") AS _id, y FROM t"))
		if !model.IsError[*model.ConfigError](err) || !strings.Contains(err.Error(), "would not lead back") {
			t.Errorf("an id of the text of %s: got %v", column, err)
		}
	}
}
