package rig

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"testing"
)

// The Go tests share one plain table, small enough to spell a document out.
const (
	ItemsIndex  = "indexes: {items: {table: items, exclude: [updated_at]}}\n"
	ItemsOracle = "SELECT id, JSON_OBJECT('id', id, 'name', name) FROM items"
	// ShortLease is for cases that kill -9, since a successor waits out the lease.
	ShortLease = "lease: 2s\n"
)

// CreateItems makes rows 1 to n, named "old" and last changed long ago, in id order.
func (r *Rig) CreateItems(n int) {
	r.Helper()
	r.Exec(fmt.Sprintf(`CREATE TABLE items (
			id INT PRIMARY KEY, name VARCHAR(40) NOT NULL,
			updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP, KEY (updated_at));
		INSERT INTO items SELECT n, 'old', '2024-01-01' + INTERVAL n SECOND
			FROM (SELECT 1000 * a.n + 100 * b.n + 10 * c.n + d.n + 1 AS n FROM %[1]s a, %[1]s b, %[1]s c, %[1]s d) AS seq
			WHERE n <= %[2]d ORDER BY n`, Digits, n))
}

// Digits does without WITH, which MySQL 5.7 lacks.
const Digits = "(SELECT 0 AS n UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 " +
	"UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"

// RenameItem makes a change that no earlier one looks like.
func (r *Rig) RenameItem(id int) {
	r.Helper()
	r.Exec(fmt.Sprintf("UPDATE items SET name = LEFT(SHA2(name, 256), 32) WHERE id = %d", id))
}

func (r *Rig) FillAsAnotherTool(index string) {
	r.Helper()
	status, body, err := r.Engine.Do(r.Ctx, http.MethodPut, "/"+r.Alias(index)+"/_doc/old?refresh=true", []byte("{}"))
	if err != nil || status != http.StatusCreated {
		r.Failf("fill %s: status %d, %v: %s", index, status, err, body)
	}
}

// ScaleRows is the size of the scale tests, unless TIDEMARK_TEST_ROWS gives another.
func ScaleRows(t *testing.T) int {
	t.Helper()
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("TIDEMARK_TEST_ROWS"), "1000000"))
	if err != nil || rows <= 0 {
		t.Fatalf("TIDEMARK_TEST_ROWS must be a number above 0, not %q", os.Getenv("TIDEMARK_TEST_ROWS"))
	}
	return rows
}
