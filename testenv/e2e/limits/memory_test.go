package limits

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// runsWithin runs a command to its end, and requires a peak RSS under so many MiB
// where that can be measured.
func runsWithin(r *rig.Rig, mebibytes int64, what string, status int, args ...string) {
	r.Helper()
	d := r.Start(args...)
	d.Ending.Store(true)
	var peak int64
	for running := true; running; {
		// The figure goes with the process, so the last reading counts.
		if now, err := d.PeakRSS(); err == nil {
			peak = now >> 20
		} else if peak == 0 && !errors.Is(err, errors.ErrUnsupported) {
			r.Must(err)
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-d.Exited():
			running = false
		case <-r.Ctx.Done():
			r.Must(r.Ctx.Err())
		}
	}
	d.Exits(status)
	r.Logf("%s: peak RSS %d MiB", what, peak)
	if peak >= mebibytes {
		r.Failf("%s: peak RSS was %d MiB, want under %d", what, peak, mebibytes)
	}
}

// largeDocuments loads, compares and removes documents of 100 KB. The limits are in MiB.
func largeDocuments(r *rig.Rig, count int, limit, removalLimit int64) {
	r.Exec(fmt.Sprintf(`CREATE TABLE pages (id INT PRIMARY KEY, body MEDIUMTEXT);
		INSERT INTO pages WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < %d)
			SELECT 2 * n + odd, REPEAT('.', 100000) FROM d, (SELECT 0 AS odd UNION SELECT 1) halves`, count/2))
	r.Configure("indexes: {pages: {table: pages}}")
	runsWithin(r, limit, "the first load", 0, "run", "--once")
	runsWithin(r, limit, "verify", 0, "verify")
	r.Exec("SET sql_log_bin = 0; UPDATE pages SET body = ''; SET sql_log_bin = 1")
	runsWithin(r, limit, "verify of rows that have shrunk", 3, "verify")
	r.Exec("TRUNCATE pages; INSERT INTO pages VALUES (1, 'left')")
	runsWithin(r, removalLimit, "the removal", 0, "run", "--once")
	r.Equal("pages", "SELECT id, JSON_OBJECT('id', id, 'body', body) FROM pages")
}

// It has a server of its own, so that other cases' binlog events do not count towards its memory.
func TestLargeDocumentsComeInBoundedBatches(t *testing.T) {
	t.Parallel()
	largeDocuments(rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{}), Direct: true}), 300, 200, 70)
}

// The transaction unpacks to 150 MiB, and has a followed row at each end.
// MariaDB compresses single events instead. On the shared server, every pipeline would have to unpack it.
func TestCompressedTransactionIsStreamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Server: rig.PrivateMySQL(t, testenv.MySQLOptions{}), Direct: true})
	r.CreateItems(3)
	r.Exec("CREATE TABLE ballast (id INT PRIMARY KEY, n INT, pad LONGBLOB); INSERT INTO ballast VALUES (1, 0, REPEAT('x', 512 * 1024))")
	r.Configure(rig.ItemsIndex)
	r.Tidemark("run", "--once")
	transaction := "BEGIN; UPDATE items SET name = 'first' WHERE id = 1;" + strings.Repeat("UPDATE ballast SET n = n + 1;", 150) +
		"UPDATE items SET name = 'last' WHERE id = 2; COMMIT"
	if r.ServerIs("mysql") {
		transaction = "SET binlog_transaction_compression = ON;" + transaction + "; SET binlog_transaction_compression = DEFAULT"
	}
	before := len(r.FullPasses())
	r.Exec(transaction)
	runsWithin(r, 120, "a compressed transaction", 0, "run", "--once")
	r.Equal("items", rig.ItemsOracle)
	if after := r.FullPasses(); len(after) != before {
		r.Failf("the transaction caused a full pass: %q", after)
	}
}
