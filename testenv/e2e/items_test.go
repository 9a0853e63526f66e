package e2e

import "fmt"

// The Go tests share one plain table, small enough to spell a document out.
const (
	itemsIndex  = "indexes: {items: {table: items, exclude: [updated_at]}}\n"
	itemsOracle = "SELECT id, JSON_OBJECT('id', id, 'name', name) FROM items"
	// shortLease is for cases that kill -9, since a successor waits out the lease.
	shortLease = "lease: 2s\n"
)

// createItems makes rows 1 to n, named "old" and last changed long ago, in id order.
func (r *rig) createItems(n int) {
	r.Helper()
	r.exec(fmt.Sprintf(`CREATE TABLE items (
			id INT PRIMARY KEY, name VARCHAR(40) NOT NULL,
			updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at));
		INSERT INTO items SELECT n, 'old', '2024-01-01' + INTERVAL n SECOND
			FROM (SELECT 1000 * a.n + 100 * b.n + 10 * c.n + d.n + 1 AS n FROM %[1]s a, %[1]s b, %[1]s c, %[1]s d) AS seq
			WHERE n <= %[2]d ORDER BY n`, digits, n))
}

// digits does without WITH, which MySQL 5.7 lacks.
const digits = "(SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
	"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
