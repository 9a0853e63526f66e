package e2e

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

const memoryLimit = 128 << 20

// loadWithKills loads a catalogue while a writer changes it, with one kill -9 in
// the snapshot and one in the tail. firstRun is further configuration up to the first kill.
func (r *rig) loadWithKills(catalogue shop.Catalogue, firstRun string) {
	r.must(catalogue.Load(r.ctx, r.db))
	config := shortLease + "indexes: {products: " + shop.FlatIndex + "}\n"
	writer := catalogue.Writer(r.db)
	stopWriter := writer.Start(r.ctx, 50)
	r.atEnd(func(context.Context) error { return stopWriter() })
	var peak int64
	measure := func(d *daemon) {
		rss, err := d.PeakRSS()
		if runtime.GOOS == "linux" || !errors.Is(err, errors.ErrUnsupported) {
			r.must(err)
		}
		peak = max(peak, rss)
	}

	r.configure(config + firstRun)
	began := time.Now()
	d := r.start("run")
	r.untilSnapshot(func(job product.Job) bool { return job.Rows >= catalogue.Products/5 })
	measure(d)
	d.kill()
	interrupted := r.snapshot()
	if interrupted.State == "done" {
		r.failf("the snapshot ended before the kill; use more rows")
	}

	r.configure(config)
	d = r.start("run")
	r.wait()
	loaded := time.Since(began)
	if job := r.snapshot(); job.State != "done" {
		r.failf("after wait the snapshot is %s, want done", job.State)
	}

	r.untilMoreCommits(writer, 50)
	measure(d)
	d.kill()
	r.untilMoreCommits(writer, 25)
	d = r.start("run")
	r.wait()
	r.untilMoreCommits(writer, 25)
	r.must(stopWriter())
	r.wait()
	measure(d)

	rows := r.equal("products", shop.FlatOracle)
	if status := r.status(); status.Failures != 0 {
		r.failf("status lists %d failures", status.Failures)
	}
	r.Logf("%d rows searchable in %s, with a kill at row %d and the restart: %.0f rows/s",
		catalogue.Products, loaded.Round(time.Millisecond), interrupted.Rows, float64(catalogue.Products)/loaded.Seconds())
	r.Logf("%d documents equal after %d commits with seed %d; peak RSS %.1f MiB",
		rows, writer.Commits(), catalogue.Seed, float64(peak)/(1<<20))
	if peak >= memoryLimit {
		r.failf("peak RSS was %d MiB, want under %d", peak>>20, memoryLimit>>20)
	}
}

func (r *rig) untilMoreCommits(writer *shop.Writer, more int) {
	r.Helper()
	goal := writer.Commits() + more
	r.until(func() error {
		if commits := writer.Commits(); commits < goal {
			return fmt.Errorf("the writer has made %d of %d commits", commits, goal)
		}
		return nil
	})
}
