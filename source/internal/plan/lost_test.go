package plan

import (
	"errors"
	"testing"

	"github.com/tidemark/tidemark/source/internal/conn"
)

func TestOtherWarningsHideNoLostValue(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE p (id INT PRIMARY KEY, n INT); INSERT INTO p VALUES (1, 1), (2, 1000000000);
		CREATE TABLE d (n INT PRIMARY KEY, s VARCHAR(9));
		INSERT INTO d WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 300) SELECT n, 'x' FROM d`)
	const noisy = "SELECT (SELECT SUM(CAST(CONCAT(a.s, b.s) AS SIGNED)) FROM d a, d b) AS k, "
	p, err := planOf(t, setting, selecting(noisy+"LENGTH(REPEAT('ab', n)) AS size FROM p"))
	must(t, err)
	if documents, err := p.Read(t.Context(), []string{"2"}); !errors.Is(err, conn.ErrTooManyWarnings) {
		t.Errorf("got %v and %v", documents, err)
	}
	// Nothing in this can be lost, so the warnings do not matter.
	wantDocument(t, setting, selecting(noisy+"n FROM p"), "1", `{"k":0,"n":1}`)
	// MySQL raises an error at its limit, and MariaDB only warns.
	wantDocument(t, setting, selecting("WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 2000) SELECT (SELECT MAX(n) FROM r) AS n FROM p"),
		"1", "ecursi")
}

// The test's server allows an aggregate 1,024 bytes.
func TestAnOversizedAggregateNamesItsLimit(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1);
		CREATE TABLE c (id INT PRIMARY KEY, p INT, s TEXT, d DECIMAL(4, 2) DEFAULT 1);
		INSERT INTO c (id, p, s) VALUES (1, 1, REPEAT('x', 600)), (2, 1, REPEAT('y', 600))`)
	setting.MaxDocumentBytes = 1024
	for _, value := range []string{
		"JSON_ARRAYAGG(s)", "JSON_ARRAYAGG(JSON_OBJECT('s', s))", "JSON_ARRAYAGG(JSON_OBJECT('s', s, 'd', d))", "JSON_OBJECTAGG(c.id, s)", "GROUP_CONCAT(s)",
		"JSON_OBJECT('all', JSON_ARRAYAGG(s))", "JSON_EXTRACT(CONCAT('[', GROUP_CONCAT(JSON_QUOTE(s)), ']'), '$')",
	} {
		wantDocument(t, setting, selecting("SELECT "+value+" AS v FROM p JOIN c ON c.p = p.id GROUP BY p.id"), "1", "max_document_bytes")
	}
	wantDocument(t, setting, "table: p, computed: {v: {sql: (SELECT JSON_ARRAYAGG(s) FROM c WHERE c.p = p.id)}}", "1", "max_document_bytes")
	wantDocument(t, setting, selecting("SELECT JSON_ARRAYAGG(REPEAT(s, 2000000)) AS v FROM p JOIN c ON c.p = p.id GROUP BY p.id"), "1", "max_allowed_packet")
}
