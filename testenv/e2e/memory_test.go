package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// runsWithin runs a command to its end, and requires a peak RSS under so many MiB
// where that can be measured.
func (r *rig) runsWithin(mebibytes int64, what string, status int, args ...string) {
	r.Helper()
	d := r.start(args...)
	d.ending.Store(true)
	var peak int64
	for running := true; running; {
		// The figure goes with the process, so the last reading counts.
		if now, err := d.PeakRSS(); err == nil {
			peak = now >> 20
		} else if peak == 0 && !errors.Is(err, errors.ErrUnsupported) {
			r.must(err)
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-d.Exited():
			running = false
		case <-r.ctx.Done():
			r.must(r.ctx.Err())
		}
	}
	d.exits(status)
	r.Logf("%s: peak RSS %d MiB", what, peak)
	if peak >= mebibytes {
		r.failf("%s: peak RSS was %d MiB, want under %d", what, peak, mebibytes)
	}
}

// largeDocuments loads, compares and removes documents of 100 KB. The limits are in MiB.
func (r *rig) largeDocuments(count int, limit, removalLimit int64) {
	r.exec(fmt.Sprintf(`CREATE TABLE pages (id INT PRIMARY KEY, body MEDIUMTEXT);
		INSERT INTO pages WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < %d)
			SELECT 2 * n + odd, REPEAT('.', 100000) FROM d, (SELECT 0 AS odd UNION SELECT 1) halves`, count/2))
	r.configure("indexes: {pages: {table: pages}}")
	r.runsWithin(limit, "the first load", 0, "run", "--once")
	r.runsWithin(limit, "verify", 0, "verify")
	r.exec("SET sql_log_bin = 0; UPDATE pages SET body = ''; SET sql_log_bin = 1")
	r.runsWithin(limit, "verify of rows that have shrunk", 3, "verify")
	r.exec("TRUNCATE pages; INSERT INTO pages VALUES (1, 'left')")
	r.runsWithin(removalLimit, "the removal", 0, "run", "--once")
	r.equal("pages", "SELECT id, JSON_OBJECT('id', id, 'body', body) FROM pages")
}

func TestLargeDocumentsComeInBoundedBatches(t *testing.T) {
	newRig(t, setup{direct: true}).largeDocuments(300, 200, 70)
}

// The transaction unpacks to 150 MiB, and has a followed row at each end.
// MariaDB compresses single events instead.
func TestCompressedTransactionIsStreamed(t *testing.T) {
	r := newRig(t, setup{direct: true})
	r.createItems(3)
	r.exec("CREATE TABLE ballast (id INT PRIMARY KEY, n INT, pad LONGBLOB); INSERT INTO ballast VALUES (1, 0, REPEAT('x', 512 * 1024))")
	r.configure(itemsIndex)
	r.tidemark("run", "--once")
	transaction := "BEGIN; UPDATE items SET name = 'first' WHERE id = 1;" + strings.Repeat("UPDATE ballast SET n = n + 1;", 150) +
		"UPDATE items SET name = 'last' WHERE id = 2; COMMIT"
	if r.serverIs("mysql") {
		transaction = "SET binlog_transaction_compression = ON;" + transaction + "; SET binlog_transaction_compression = DEFAULT"
	}
	before := len(r.fullPasses())
	r.exec(transaction)
	r.runsWithin(120, "a compressed transaction", 0, "run", "--once")
	r.equal("items", itemsOracle)
	if after := r.fullPasses(); len(after) != before {
		r.failf("the transaction caused a full pass: %q", after)
	}
}
