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
		INSERT INTO items
			WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 99),
				seq (n) AS (SELECT 100 * a.n + b.n + 1 FROM d a, d b)
			SELECT n, 'old', '2024-01-01' + INTERVAL n SECOND FROM seq WHERE n <= %d`, n))
}
