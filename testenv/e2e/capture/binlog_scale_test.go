//go:build scale

package capture

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

const transactionMemoryLimit = 160 << 20

func stayedSmall(r *rig.Rig, d *rig.Daemon, what string, began time.Time) {
	r.Helper()
	peak, err := d.PeakRSS()
	r.Must(err)
	r.Logf("%s: searchable %s after the commit; peak RSS %.1f MiB", what, time.Since(began).Round(time.Millisecond), float64(peak)/(1<<20))
	if peak >= transactionMemoryLimit {
		r.Failf("peak RSS was %d MiB, want under %d", peak>>20, transactionMemoryLimit>>20)
	}
}

// One transaction has five times the usual rows. Each is a child with a parent key
// of its own, so every key passes through the feed and is looked up, but only one
// in a thousand has a parent to write.
func TestScaleOneHugeTransaction(t *testing.T) {
	rows := 5 * rig.ScaleRows(t)
	server := rig.PrivateMySQL(t, testenv.MySQLOptions{Args: []string{"--innodb-buffer-pool-size=512M"}})
	r := rig.New(t, rig.Setup{Server: server, Direct: true, Limit: 30 * time.Minute})
	thousands := (rows + 999) / 1000
	r.Exec(fmt.Sprintf(`CREATE TABLE digits (n INT PRIMARY KEY);
		INSERT INTO digits WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 999) SELECT n FROM d;
		CREATE TABLE parents (id INT PRIMARY KEY, code INT NOT NULL UNIQUE);
		INSERT INTO parents SELECT 1000 * a.n + b.n, 1000 * (1000 * a.n + b.n) FROM digits a, digits b WHERE 1000 * a.n + b.n < %d;
		CREATE TABLE children (code INT PRIMARY KEY)`, thousands))
	r.Configure("indexes: {parents: {table: parents, columns: [id], include: {child: {table: children, join: {code: code}}}}}")
	d := r.Start("run")
	r.Wait()
	before := len(r.FullPasses())

	r.Exec("INSERT INTO children SELECT STRAIGHT_JOIN p.code + d.n FROM parents p, digits d")
	began := time.Now()
	r.Wait()
	stayedSmall(r, d, fmt.Sprintf("%d rows", 1000*thousands), began)
	r.Equal("parents", "SELECT id, JSON_OBJECT('id', id, 'child', JSON_OBJECT('code', code)) FROM parents")
	if after := r.FullPasses(); len(after) != before {
		r.Failf("keys were traded for a full pass: %q", after)
	}
}

// One transaction takes a file past 4 GiB, at the usual size, and has a followed row
// at each end.
func TestScalePositionsPast4GiB(t *testing.T) {
	mebibytes := max(1, rig.ScaleRows(t)*4200/1_000_000)
	server := rig.PrivateMySQL(t, testenv.MySQLOptions{})
	r := rig.New(t, rig.Setup{Server: server, Direct: true, Limit: 30 * time.Minute})
	r.CreateItems(3)
	r.Exec("CREATE TABLE ballast (id INT PRIMARY KEY, n INT, pad LONGBLOB); INSERT INTO ballast VALUES (1, 0, REPEAT('x', 512 * 1024))")
	r.Configure(rig.ItemsIndex)
	d := r.Start("run")
	r.Wait()

	survives(r, "a long transaction", noFullPass, func() {
		// Each update logs the blob twice, and stores it never.
		r.Exec("BEGIN; UPDATE items SET name = 'first' WHERE id = 1;" + strings.Repeat("UPDATE ballast SET n = n + 1;", mebibytes) +
			"UPDATE items SET name = 'last' WHERE id = 2; COMMIT")
		began := time.Now()
		r.Wait()
		stayedSmall(r, d, fmt.Sprintf("%d MiB of binlog", mebibytes), began)
	})
	if largest := largestBinlogFile(r); largest < int64(mebibytes)<<20 {
		r.Failf("the largest file has only %d bytes", largest)
	}
	survives(r, "a restart after it", noFullPass, func() {
		d.MustStop()
		r.RenameItem(3)
		r.Start("run")
	})
}

func largestBinlogFile(r *rig.Rig) (largest int64) {
	rows, err := r.DB.QueryContext(r.Ctx, "SHOW BINARY LOGS")
	r.Must(err)
	defer rows.Close()
	var name, encrypted string
	var size int64
	columns := []any{&name, &size}
	if r.ServerIs("mysql") {
		columns = append(columns, &encrypted)
	}
	for rows.Next() {
		r.Must(rows.Scan(columns...))
		largest = max(largest, size)
	}
	r.Must(rows.Err())
	return largest
}

// The index holds the feed up in mid-transaction for longer than the server may be
// silent. If that ended the stream, a large transaction might start over for ever.
func TestScaleSlowIndexKeepsTheStream(t *testing.T) {
	r := rig.New(t, rig.Setup{Limit: 10 * time.Minute})
	r.CreateItems(10_000)
	r.Configure(rig.ItemsIndex)
	r.Start("run")
	r.Wait()
	epoch := r.Leader().Epoch
	held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.Exec(`INSERT INTO items (id, name)
		WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 15) SELECT 10000 * n + id, name FROM items, d`)
	r.Must(held.Await(r.Ctx, 1))
	r.Exec("DO SLEEP(15)") // the length of the stall is the fault
	held.Release()
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	if now := r.Leader().Epoch; now != epoch {
		r.Failf("the term ended: epoch %d became %d", epoch, now)
	}
}
