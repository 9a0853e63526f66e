//go:build full

package capture

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// followPrimary configures an address that leads to the primary until failOver is called.
func (r replicated) followPrimary(indexes string) (failOver func()) {
	address := r.NewSwitchboard(r.primary.Addr())
	_, after, _ := strings.Cut(r.MySQLURL, "@")
	replicaAddress, _, _ := strings.Cut(after, "/")
	r.Configuref("mysql: {url: '%s'}\n%s", strings.Replace(r.MySQLURL, replicaAddress, address.Addr(), 1), indexes)
	return func() { address.LeadTo(replicaAddress) }
}

// The index's place is in the old server's log. After a crash it may also show what the failover lost.
func TestFailoverWhileAnIndexIsBlocked(t *testing.T) {
	for name, crashes := range map[string]bool{"the leader stops": false, "the leader dies": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newReplicated(t)
			failOver := r.followPrimary(rig.AnyPort + "indexes: {items: {table: items, columns: [id, name]}, others: {table: items, columns: [id]}}")
			d := r.Start("run")
			r.Wait()
			d.UntilMetric("last_success_timestamp_seconds{_items", float64(time.Now().Unix()+1), 1e12)
			settings := "/" + r.Alias("items") + "-000001/_settings"
			r.EngineSays("true", "PUT", settings, `{"index.blocks.write": true}`)
			r.Exec("ALTER TABLE items ADD unused INT FIRST; UPDATE items SET name = 'before' WHERE id = 1; DELETE FROM items WHERE id = 2")
			r.Tidemark("wait", r.Alias("others"))
			untilReplicated(r.Rig, r.replica)
			if crashes {
				d.MustKill()
			} else {
				d.MustStop()
			}
			failOver()
			r.Start("run")
			r.Exec("UPDATE items SET name = 'after' WHERE id = 3")
			r.Tidemark("wait", r.Alias("others"))

			r.EngineSays("true", "PUT", settings, `{"index.blocks.write": null}`)
			r.Wait()
			r.Equal("items", rig.ItemsOracle)
			jobs := r.Status().Jobs
			compared := slices.ContainsFunc(jobs, func(j product.Job) bool {
				return j.Index == r.Alias("items") && (j.Kind == "reconcile" || strings.Contains(j.Outcome, "reconciled"))
			})
			if want := crashes || r.ServerIs("mariadb"); compared != want {
				r.Failf("the jobs are %+v, and wanting a comparison is %t", jobs, want)
			}
		})
	}
}

// The new server has a stopped channel from a source that the old one never heard of.
func TestFailoverPastAnUnrelatedChannel(t *testing.T) {
	t.Parallel()
	r := newReplicated(t)
	failOver := r.followPrimary(rig.ItemsIndex)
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
	failOver()
	r.RenameItem(1)
	r.UntilDocument("items", "1", itemDocument(r.Rig, 1))
}
