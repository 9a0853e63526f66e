//go:build scale

package e2e

import (
	"testing"
	"time"
)

func TestScaleLargeOrphans(t *testing.T) {
	r := newRig(t, setup{direct: true, limit: 5 * time.Minute})
	r.exec(`CREATE TABLE pages (id INT PRIMARY KEY, body MEDIUMTEXT);
		INSERT INTO pages WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 750)
			SELECT n + half, REPEAT('.', 100000) FROM d, (SELECT 0 AS half UNION SELECT 750) halves`)
	r.configure("indexes: {pages: {table: pages}}")
	d := r.start("run")
	r.wait()
	r.peakIsUnder(d, "the first load of 1,500 documents of 100 KB", 200)
	d.stop()
	r.exec("TRUNCATE pages")
	d = r.start("run")
	r.wait()
	r.peakIsUnder(d, "their removal", 200)
	r.exec("INSERT INTO pages VALUES (1, NULL)") // an oracle must have a row
	r.wait()
	r.equal("pages", "SELECT id, JSON_OBJECT('id', id, 'body', body) FROM pages")
}
