package e2e

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

func TestNotReadyUntilAnAlteredFirstLoadIsComplete(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(600)
		r.configure(anyPort + itemsIndex + "scan: {page_size: 50, max_rows_per_second: 300}")
		site := search.Client{URL: r.start("run").site()}
		r.untilSnapshot(func(job product.Job) bool { return job.Rows > 0 })
		r.exec("ALTER TABLE items MODIFY name TEXT NOT NULL")
		r.until(func() error {
			status, body, err := site.Do(r.ctx, "GET", "/readyz", nil)
			if err == nil && status != 200 {
				err = fmt.Errorf("not ready: %s", body)
			}
			return err
		})
		if written := len(r.writes("items")); written != 600 {
			r.failf("ready with %d of 600 documents", written)
		}
		if passes := r.fullPasses(); len(passes) < 2 {
			r.failf("the change did not cut the snapshot short: %q", passes)
		}
	})
}

func TestRepairCompletesACancelledFirstLoad(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.selectOnly()
		r.createItems(100)
		r.configure(itemsIndex + "mysql: {mode: poll}\nscan: {page_size: 10, max_rows_per_second: 10, safety_margin: 1s}")
		d := r.start("run")
		r.tidemark("jobs", "cancel", r.untilSnapshot(func(job product.Job) bool { return job.Rows > 0 }).ID)
		d.stop()
		r.configure(itemsIndex + "mysql: {mode: poll}\nscan: {poll_interval: 100ms, safety_margin: 1s, reconcile_interval: 1s}")
		r.start("run")
		r.tidemark("verify", "--repair")
		r.exec("DELETE FROM items WHERE id % 10 = 0")
		r.until(func() error {
			r.wait()
			return r.compare("items", itemsOracle).Err()
		})
	})
}
