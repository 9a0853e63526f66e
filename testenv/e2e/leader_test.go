package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func (r *rig) leader() product.Leader {
	r.Helper()
	status := r.untilStatus(func(status product.Status) error {
		if status.Leader == nil || !status.Leader.Alive {
			return fmt.Errorf("no live leader: %+v", status.Leader)
		}
		return nil
	})
	return *status.Leader
}

func TestSuccessorTakesAHigherEpoch(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createItems(3)
		r.configure(itemsIndex + shortLease)
		first := r.start("run")
		r.wait()
		before := r.leader()

		first.kill()
		r.untilStatus(func(status product.Status) error {
			if status.Leader != nil && status.Leader.Alive {
				return fmt.Errorf("a killed leader is shown alive: %+v", *status.Leader)
			}
			return nil
		})
		r.exec("UPDATE items SET name = 'new' WHERE id = 1")
		r.start("run")
		r.wait()
		r.equal("items", itemsOracle)
		if after := r.leader(); after.Epoch <= before.Epoch || after.ID == before.ID {
			r.failf("leader %+v followed %+v", after, before)
		}
	})
}

func TestLeaseKeepsOutASecondProcess(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(3)
		r.configure(itemsIndex)
		first := r.start("run")
		r.wait()
		holder := r.leader()

		second := r.start("run")
		r.until(func() error {
			if !strings.Contains(second.Log(), "standing by") {
				return fmt.Errorf("%s is not standing by yet", second)
			}
			return nil
		})
		r.exec("INSERT INTO items (id, name) VALUES (4, 'new')")
		r.wait()
		r.writtenOnce("items", 4)
		if now := r.leader(); now != holder {
			r.failf("%+v took the lease from %+v, which was alive", now, holder)
		}

		first.stop()
		r.exec("DELETE FROM items WHERE id = 4")
		r.wait()
		r.equal("items", itemsOracle)
	})
}

func TestSIGTERMDrainsAndSaves(t *testing.T) {
	inModes(t, []string{"plain", "gtid"}, func(r *rig) {
		r.createItems(3)
		r.configure(itemsIndex)
		d := r.start("run")
		r.wait()
		before := r.status().Checkpoint

		inFlight := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "4"})
		r.exec("INSERT INTO items VALUES (4, 'new', '2024-01-01')")
		r.must(inFlight.Await(r.ctx, 1))
		d.terminate()
		inFlight.Release()
		d.exits(0)
		r.writtenOnce("items", 4)

		after := r.status()
		if after.Leader != nil && after.Leader.Alive {
			r.failf("the lease was not given up: %+v", *after.Leader)
		}
		if after.Checkpoint == before {
			r.failf("the checkpoint stayed at %+v", before)
		}
		// What was drained was saved too, so the next run has nothing to write.
		r.tidemark("run", "--once")
		r.writtenOnce("items", 4)
		r.equal("items", itemsOracle)
	})
}

func TestCheckpointHoldsGTIDsWhereTheServerHasThem(t *testing.T) {
	inModes(t, []string{"gtid"}, func(r *rig) {
		r.createItems(3)
		r.configure(itemsIndex)
		d := r.start("run")
		r.wait()
		r.exec("DELETE FROM items WHERE id = 1")
		var executed string
		ask, covers := "SELECT @@gtid_executed", "SELECT GTID_SUBSET('%s', '%s')"
		if r.serverIs("mariadb") {
			ask, covers = "SELECT @@gtid_binlog_pos", "SELECT SUBSTRING_INDEX('%s', '-', -1) + 0 <= SUBSTRING_INDEX('%s', '-', -1) + 0"
		}
		r.must(r.db.QueryRowContext(r.ctx, ask).Scan(&executed))
		r.wait()
		d.stop()
		saved := r.status().Checkpoint.GTIDSet
		r.must(r.holds(fmt.Sprintf("the checkpoint %q does not cover %q", saved, executed), fmt.Sprintf(covers, executed, saved)))
	})
}
