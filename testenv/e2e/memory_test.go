package e2e

import (
	"strings"
	"testing"
)

func (r *rig) peakIsUnder(d *daemon, what string, mebibytes int) {
	r.Helper()
	peak, err := d.PeakRSS()
	r.must(err)
	r.Logf("%s: peak RSS %d MiB", what, peak>>20)
	if int(peak>>20) >= mebibytes {
		r.failf("%s: peak RSS was %d MiB, want under %d", what, peak>>20, mebibytes)
	}
}

// The transaction unpacks to 150 MiB, and has a followed row at each end.
// MariaDB compresses single events instead.
func TestCompressedTransactionIsStreamed(t *testing.T) {
	r := newRig(t, setup{direct: true})
	r.createItems(3)
	r.exec("CREATE TABLE ballast (id INT PRIMARY KEY, n INT, pad LONGBLOB); INSERT INTO ballast VALUES (1, 0, REPEAT('x', 512 * 1024))")
	r.configure(itemsIndex)
	d := r.start("run")
	r.wait()
	transaction := "BEGIN; UPDATE items SET name = 'first' WHERE id = 1;" + strings.Repeat("UPDATE ballast SET n = n + 1;", 150) +
		"UPDATE items SET name = 'last' WHERE id = 2; COMMIT"
	if r.serverIs("mysql") {
		transaction = "SET binlog_transaction_compression = ON;" + transaction + "; SET binlog_transaction_compression = DEFAULT"
	}
	before := len(r.fullPasses())
	r.exec(transaction)
	r.wait()
	r.equal("items", itemsOracle)
	if after := r.fullPasses(); len(after) != before {
		r.failf("the transaction caused a full pass: %q", after)
	}
	r.peakIsUnder(d, "a compressed transaction", 120)
}
