package jobs

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

const memoryLimit = 128 << 20

// loadWithKills loads a catalogue while a writer changes it, with one kill -9 in
// the snapshot and one in the tail. firstRun is further configuration up to the first kill.
func loadWithKills(r *rig.Rig, catalogue shop.Catalogue, firstRun string) {
	r.Must(catalogue.Load(r.Ctx, r.DB))
	config := rig.ShortLease + "indexes: {products: " + shop.FlatIndex + "}\n"
	writer := catalogue.Writer(r.DB)
	stopWriter := writer.Start(r.Ctx, 50)
	r.AtEnd(func(context.Context) error { return stopWriter() })
	var peak int64
	measure := func(d *rig.Daemon) {
		rss, err := d.PeakRSS()
		if runtime.GOOS == "linux" || !errors.Is(err, errors.ErrUnsupported) {
			r.Must(err)
		}
		peak = max(peak, rss)
	}

	r.Configure(config + firstRun)
	began := time.Now()
	d := r.Start("run")
	r.UntilSnapshot(func(job product.Job) bool { return job.Rows >= catalogue.Products/5 })
	measure(d)
	d.MustKill()
	interrupted := r.Snapshot()
	if interrupted.State == "done" {
		r.Failf("the snapshot ended before the kill; use more rows")
	}

	r.Configure(config)
	d = r.Start("run")
	r.Wait()
	loaded := time.Since(began)
	if job := r.Snapshot(); job.State != "done" {
		r.Failf("after wait the snapshot is %s, want done", job.State)
	}

	untilMoreCommits(r, writer, 50)
	measure(d)
	d.MustKill()
	untilMoreCommits(r, writer, 25)
	d = r.Start("run")
	r.Wait()
	untilMoreCommits(r, writer, 25)
	r.Must(stopWriter())
	r.Wait()
	measure(d)

	rows := r.Equal("products", shop.FlatOracle)
	if status := r.Status(); status.Failures != 0 {
		r.Failf("status lists %d failures", status.Failures)
	}
	r.Logf("%d rows searchable in %s, with a kill at row %d and the restart: %.0f rows/s",
		catalogue.Products, loaded.Round(time.Millisecond), interrupted.Rows, float64(catalogue.Products)/loaded.Seconds())
	r.Logf("%d documents equal after %d commits with seed %d; peak RSS %.1f MiB",
		rows, writer.Commits(), catalogue.Seed, float64(peak)/(1<<20))
	if peak >= memoryLimit {
		r.Failf("peak RSS was %d MiB, want under %d", peak>>20, memoryLimit>>20)
	}
}

func untilMoreCommits(r *rig.Rig, writer *shop.Writer, more int) {
	r.Helper()
	goal := writer.Commits() + more
	r.Until(func() error {
		if commits := writer.Commits(); commits < goal {
			return fmt.Errorf("the writer has made %d of %d commits", commits, goal)
		}
		return nil
	})
}
