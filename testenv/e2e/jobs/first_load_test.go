package jobs

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

func TestNotReadyUntilAnAlteredFirstLoadIsComplete(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(600)
		r.Configure(rig.AnyPort + rig.ItemsIndex + "scan: {page_size: 50, max_rows_per_second: 300}")
		site := search.Client{URL: r.Start("run").Site()}
		r.UntilSnapshot(func(job product.Job) bool { return job.Rows > 0 })
		r.Exec("ALTER TABLE items MODIFY name TEXT NOT NULL")
		r.Until(func() error {
			status, body, err := site.Do(r.Ctx, "GET", "/readyz", nil)
			if err == nil && status != 200 {
				err = fmt.Errorf("not ready: %s", body)
			}
			return err
		})
		if written := len(r.Writes("items")); written != 600 {
			r.Failf("ready with %d of 600 documents", written)
		}
		if passes := r.FullPasses(); len(passes) < 2 {
			r.Failf("the change did not cut the snapshot short: %q", passes)
		}
	})
}

func TestRepairCompletesACancelledFirstLoad(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.SelectOnly()
		r.CreateItems(100)
		r.Configure(rig.ItemsIndex + "mysql: {mode: poll}\nscan: {page_size: 10, max_rows_per_second: 10, safety_margin: 1s}")
		d := r.Start("run")
		r.Tidemark("jobs", "cancel", r.UntilSnapshot(func(job product.Job) bool { return job.Rows > 0 }).ID)
		d.MustStop()
		r.Configure(rig.ItemsIndex + "mysql: {mode: poll}\nscan: {poll_interval: 100ms, safety_margin: 1s, reconcile_interval: 1s}")
		r.Start("run")
		r.Tidemark("verify", "--repair")
		r.Exec("DELETE FROM items WHERE id % 10 = 0")
		r.Until(func() error {
			r.Wait()
			return r.Compare("items", rig.ItemsOracle).Err()
		})
	})
}
