//go:build full

package e2e

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

// The new server has a stopped channel from a source that the old one never heard of.
func TestFailoverPastAnUnrelatedChannel(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	address := r.newSwitchboard(r.primary.Addr())
	_, after, _ := strings.Cut(r.mysqlURL, "@")
	replicaAddress, _, _ := strings.Cut(after, "/")
	r.configuref("mysql: {url: '%s'}\n%s", strings.Replace(r.mysqlURL, replicaAddress, address.addr(), 1), itemsIndex)
	r.start("run")
	r.wait()

	if r.serverIs("mysql") { // MariaDB's relay logs are not waited for
		stranger := privateMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 3})
		strangers := r.open(stranger.DSN(""))
		_, err := strangers.ExecContext(r.ctx, "CREATE DATABASE elsewhere")
		r.must(err)
		change, _, _ := strings.Cut(r.replicate(stranger), ";")
		r.onReplica(change + " FOR CHANNEL 'other'; START REPLICA IO_THREAD FOR CHANNEL 'other'")
		r.until(func() error {
			var one int
			return r.replica.QueryRowContext(r.ctx, `SELECT 1 FROM performance_schema.replication_connection_status
				WHERE channel_name = 'other' AND received_transaction_set <> ''`).Scan(&one)
		})
		r.onReplica("STOP REPLICA FOR CHANNEL 'other'")
	}
	address.leadTo(replicaAddress)
	r.renameItem(1)
	r.untilDocument("items", "1", r.itemDocument(1))
}
