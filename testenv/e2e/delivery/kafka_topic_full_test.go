//go:build full

package delivery

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestKafkaIsRemovedAndAddedWithEventsOutstanding(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		r.CreateItems(20)
		r.Configure(rig.ItemsIndex)
		capture := r.Start("run", "--role", "capture")
		sink := r.Start("run", "--role", "sink")
		r.Wait()
		sink.MustStop()
		r.Exec("DELETE FROM items WHERE id = 2; UPDATE items SET name = 'outstanding'")
		untilPublished(r, "1", "outstanding")
		untilPublished(r, "20", "outstanding")
		capture.MustStop()

		r.Configure(rig.ItemsIndex + rig.ShortLease + "kafka: null")
		alone := r.Start("run")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		r.Exec("DELETE FROM items WHERE id = 1")
		r.Wait()
		// The other way round, it is the checkpoint that holds what is outstanding.
		down := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
		r.Exec("UPDATE items SET name = 'unconfirmed'")
		r.Must(down.Await(r.Ctx, 1))
		alone.MustKill()
		down.Release()

		// The topic still holds the put of item 1, which nobody has applied.
		r.Configure(rig.ItemsIndex)
		r.Start("run", "--role", "capture")
		untilPublished(r, "20", "unconfirmed")
		r.Start("run", "--role", "sink")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		sentInOrder(r, "items", "1")
	})
}
