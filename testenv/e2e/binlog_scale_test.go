//go:build scale

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

const transactionMemoryLimit = 160 << 20

func (r *rig) stayedSmall(d *daemon, what string, began time.Time) {
	r.Helper()
	peak, err := d.PeakRSS()
	r.must(err)
	r.Logf("%s: searchable %s after the commit; peak RSS %.1f MiB", what, time.Since(began).Round(time.Millisecond), float64(peak)/(1<<20))
	if peak >= transactionMemoryLimit {
		r.failf("peak RSS was %d MiB, want under %d", peak>>20, transactionMemoryLimit>>20)
	}
}

// One transaction has five times the usual rows. Each is a child with a parent key
// of its own, so every key passes through the feed and is looked up, but only one
// in a thousand has a parent to write.
func TestScaleOneHugeTransaction(t *testing.T) {
	rows := 5 * scaleRows(t)
	server := privateMySQL(t, testenv.MySQLOptions{Args: []string{"--innodb-buffer-pool-size=512M"}})
	r := newRig(t, setup{server: server, direct: true, limit: 30 * time.Minute})
	thousands := (rows + 999) / 1000
	r.exec(fmt.Sprintf(`CREATE TABLE digits (n INT PRIMARY KEY);
		INSERT INTO digits WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 999) SELECT n FROM d;
		CREATE TABLE parents (id INT PRIMARY KEY, code INT NOT NULL UNIQUE);
		INSERT INTO parents SELECT 1000 * a.n + b.n, 1000 * (1000 * a.n + b.n) FROM digits a, digits b WHERE 1000 * a.n + b.n < %d;
		CREATE TABLE children (code INT PRIMARY KEY)`, thousands))
	r.configure("indexes: {parents: {table: parents, columns: [id], include: {child: {table: children, join: {code: code}}}}}")
	d := r.start("run")
	r.wait()
	before := len(r.fullPasses())

	r.exec("INSERT INTO children SELECT STRAIGHT_JOIN p.code + d.n FROM parents p, digits d")
	began := time.Now()
	r.wait()
	r.stayedSmall(d, fmt.Sprintf("%d rows", 1000*thousands), began)
	r.equal("parents", "SELECT id, JSON_OBJECT('id', id, 'child', JSON_OBJECT('code', code)) FROM parents")
	if after := r.fullPasses(); len(after) != before {
		r.failf("keys were traded for a full pass: %q", after)
	}
}

// One transaction takes a file past 4 GiB, at the usual size, and has a followed row
// at each end.
func TestScalePositionsPast4GiB(t *testing.T) {
	mebibytes := max(1, scaleRows(t)*4200/1_000_000)
	server := privateMySQL(t, testenv.MySQLOptions{})
	r := newRig(t, setup{server: server, direct: true, limit: 30 * time.Minute})
	r.createItems(3)
	r.exec("CREATE TABLE ballast (id INT PRIMARY KEY, n INT, pad LONGBLOB); INSERT INTO ballast VALUES (1, 0, REPEAT('x', 512 * 1024))")
	r.configure(itemsIndex)
	d := r.start("run")
	r.wait()

	r.survives("a long transaction", noFullPass, func() {
		// Each update logs the blob twice, and stores it never.
		r.exec("BEGIN; UPDATE items SET name = 'first' WHERE id = 1;" + strings.Repeat("UPDATE ballast SET n = n + 1;", mebibytes) +
			"UPDATE items SET name = 'last' WHERE id = 2; COMMIT")
		began := time.Now()
		r.wait()
		r.stayedSmall(d, fmt.Sprintf("%d MiB of binlog", mebibytes), began)
	})
	if largest := r.largestBinlogFile(); largest < int64(mebibytes)<<20 {
		r.failf("the largest file has only %d bytes", largest)
	}
	r.survives("a restart after it", noFullPass, func() {
		d.stop()
		r.renameItem(3)
		r.start("run")
	})
}

func (r *rig) largestBinlogFile() (largest int64) {
	rows, err := r.db.QueryContext(r.ctx, "SHOW BINARY LOGS")
	r.must(err)
	defer rows.Close()
	var name, encrypted string
	var size int64
	columns := []any{&name, &size}
	if r.serverIs("mysql") {
		columns = append(columns, &encrypted)
	}
	for rows.Next() {
		r.must(rows.Scan(columns...))
		largest = max(largest, size)
	}
	r.must(rows.Err())
	return largest
}

// The index holds the feed up in mid-transaction for longer than the server may be
// silent. If that ended the stream, a large transaction might start over for ever.
func TestScaleSlowIndexKeepsTheStream(t *testing.T) {
	r := newRig(t, setup{limit: 10 * time.Minute})
	r.createItems(10_000)
	r.configure(itemsIndex)
	r.start("run")
	r.wait()
	epoch := r.leader().Epoch
	held := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.exec(`INSERT INTO items (id, name)
		WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 15) SELECT 10000 * n + id, name FROM items, d`)
	r.must(held.Await(r.ctx, 1))
	r.exec("DO SLEEP(15)") // the length of the stall is the fault
	held.Release()
	r.wait()
	r.equal("items", itemsOracle)
	if now := r.leader().Epoch; now != epoch {
		r.failf("the term ended: epoch %d became %d", epoch, now)
	}
}
