//go:build full

package limits

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// The index forgets deletes at once, so only the report of the request that was left behind protects it.
func TestUnansweredWriteThatLandsAfterTheCatchUpIsUndone(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		createNeighbours(r, 20)
		r.Configure(rig.AnyPort + "indexes: {items: {table: items, columns: [id, name], settings: {gc_deletes: 0s}}, others: {table: others, columns: [id, name]}}")
		d := r.Start("run")
		r.Wait()
		d.UntilMetric("last_success_timestamp_seconds{_items", float64(time.Now().Unix()+1), 1e12)

		hung := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Delay, Index: r.Alias("items") + "-000001", Times: 1})
		defer hung.Release()
		r.Exec("UPDATE items SET name = 'late' WHERE id = 7")
		r.Must(hung.Await(r.Ctx, 1))
		othersFlow(r, "beside a hung request")
		d.MustStop()
		r.Exec("DELETE FROM items WHERE id = 7")
		r.Start("run")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)

		sent := len(r.Writes("items")["7"])
		hung.Release()
		r.Until(func() error {
			writes := r.Writes("items")["7"]
			if !slices.ContainsFunc(writes[sent:], func(w searchproxy.Write) bool { return w.Status == http.StatusCreated }) {
				return fmt.Errorf("the late put has not brought the document back: %+v", writes)
			}
			return nil
		})
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		caughtUpWithoutComparing(r)
	})
}

// The first replay stops inside a transaction, so it must enter that again when its next turn comes.
func TestReplayThatWaitsGivesUpTheBinlogConnection(t *testing.T) {
	rig.InModes(t, []string{"plain", "gtid"}, func(r *rig.Rig) {
		// The second mode also has the events of the transaction all at one position.
		if r.ServerIs("mysql8.4") && strings.HasSuffix(r.Name(), "gtid") {
			replayBesideOneThatWaits(r, "SET SESSION binlog_transaction_compression = ON; ")
		} else {
			replayBesideOneThatWaits(r, "")
		}
	})
}
