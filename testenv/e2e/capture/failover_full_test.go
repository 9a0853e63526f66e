//go:build full

package capture

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// The new server has a stopped channel from a source that the old one never heard of.
func TestFailoverPastAnUnrelatedChannel(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	address := r.NewSwitchboard(r.primary.Addr())
	_, after, _ := strings.Cut(r.MySQLURL, "@")
	replicaAddress, _, _ := strings.Cut(after, "/")
	r.Configuref("mysql: {url: '%s'}\n%s", strings.Replace(r.MySQLURL, replicaAddress, address.Addr(), 1), rig.ItemsIndex)
	r.Start("run")
	r.Wait()

	if r.ServerIs("mysql") { // MariaDB's relay logs are not waited for
		stranger := rig.PrivateMySQL(t, testenv.MySQLOptions{GTID: true, ServerID: 3})
		strangers := r.Open(stranger.DSN(""))
		_, err := strangers.ExecContext(r.Ctx, "CREATE DATABASE elsewhere")
		r.Must(err)
		change, _, _ := strings.Cut(replicate(r.Rig, stranger), ";")
		r.onReplica(change + " FOR CHANNEL 'other'; START REPLICA IO_THREAD FOR CHANNEL 'other'")
		r.Until(func() error {
			var one int
			return r.replica.QueryRowContext(r.Ctx, `SELECT 1 FROM performance_schema.replication_connection_status
				WHERE channel_name = 'other' AND received_transaction_set <> ''`).Scan(&one)
		})
		r.onReplica("STOP REPLICA FOR CHANNEL 'other'")
	}
	address.LeadTo(replicaAddress)
	r.RenameItem(1)
	r.UntilDocument("items", "1", itemDocument(r.Rig, 1))
}
