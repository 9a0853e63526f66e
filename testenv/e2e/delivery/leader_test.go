package delivery

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestSuccessorTakesAHigherEpoch(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex + rig.ShortLease)
		first := r.Start("run")
		r.Wait()
		before := r.Leader()

		first.MustKill()
		r.UntilStatus(func(status product.Status) error {
			if status.Leader != nil && status.Leader.Alive {
				return fmt.Errorf("a killed leader is shown alive: %+v", *status.Leader)
			}
			return nil
		})
		r.Exec("UPDATE items SET name = 'new' WHERE id = 1")
		r.Start("run")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		if after := r.Leader(); after.Epoch <= before.Epoch || after.ID == before.ID {
			r.Failf("leader %+v followed %+v", after, before)
		}
	})
}

func TestLeaseKeepsOutASecondProcess(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex)
		first := r.Start("run")
		r.Wait()
		holder := r.Leader()

		second := r.Start("run")
		r.Until(func() error {
			if !strings.Contains(second.Log(), "standing by") {
				return fmt.Errorf("%s is not standing by yet", second)
			}
			return nil
		})
		r.Exec("INSERT INTO items (id, name) VALUES (4, 'new')")
		r.Wait()
		r.WrittenOnce("items", 4)
		if now := r.Leader(); now != holder {
			r.Failf("%+v took the lease from %+v, which was alive", now, holder)
		}

		first.MustStop()
		r.Exec("DELETE FROM items WHERE id = 4")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
}

func TestSIGTERMDrainsAndSaves(t *testing.T) {
	rig.InModes(t, []string{"plain", "gtid"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex)
		d := r.Start("run")
		r.Wait()
		before := r.Status().Checkpoint

		inFlight := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "4"})
		r.Exec("INSERT INTO items VALUES (4, 'new', '2024-01-01')")
		r.Must(inFlight.Await(r.Ctx, 1))
		d.Terminate()
		inFlight.Release()
		d.Exits(0)
		r.WrittenOnce("items", 4)

		after := r.Status()
		if after.Leader != nil && after.Leader.Alive {
			r.Failf("the lease was not given up: %+v", *after.Leader)
		}
		if after.Checkpoint == before {
			r.Failf("the checkpoint stayed at %+v", before)
		}
		// What was drained was saved too, so the next run has nothing to write.
		r.Tidemark("run", "--once")
		r.WrittenOnce("items", 4)
		r.Equal("items", rig.ItemsOracle)
	})
}
