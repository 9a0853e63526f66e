//go:build bench && linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/testenv/bench/internal/report"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// killAfter is the part of each piece of work, one in so many, that is done before the kill.
const killAfter = 4

// large is the catalogue at one size. Its turns share one index, which -keep leaves for later runs.
type large struct {
	b    *bench
	data *dataset
	// p is nil until the first turn, and right is set while its index is known to equal MySQL.
	p     *pipeline
	right bool
}

// largeStages has a stage for each piece of work, at both sizes.
func (b *bench) largeStages() (stages [][]trial) {
	tenth := &large{b: b, data: &dataset{rows: b.TenthRows(), layout: catalogue}}
	ours := &large{b: b, data: &dataset{rows: b.LargeRows, layout: catalogue}}
	for _, work := range []struct {
		name        string
		tenth, ours turnFunc
	}{
		{"large-load", tenth.load, ours.load},
		{"large-rebuild", tenth.rebuild, ours.rebuild},
		{"large-verify", tenth.verify, ours.verify},
		{"large-fanout", tenth.fanOut, ours.fanOut},
		{"large-steady", tenth.steady, ours.steady},
	} {
		stages = append(stages, []trial{{work.name + "/tenth", tenth.data, work.tenth}, {work.name + "/ours", ours.data, work.ours}})
	}
	return stages
}

// keptName is that of the pipeline that is kept with a dataset.
func keptName(d *dataset) string { return strings.ReplaceAll(d.name, "_", "-") + "-kept" }

func (l *large) configure(turn *scope) error {
	switch name := keptName(l.data); {
	case l.p != nil:
		return nil
	case l.b.keep:
		l.p = &pipeline{b: l.b, name: name, data: l.data, index: catalogueIndex, cli: product.Command{Binary: l.b.binary, Dir: filepath.Join(l.b.logs, name)}}
	default:
		l.p = l.b.newPipeline(&l.b.scope, l.data, catalogueIndex)
	}
	l.p.noAudit = true
	return l.p.configure(turn, inProcess)
}

// begin brings the index up to date, or loads it if there is none. It returns the jobs so far.
func (l *large) begin(ctx context.Context, turn *scope) ([]product.Job, error) {
	if err := l.configure(turn); err != nil {
		return nil, err
	}
	leader, err := l.p.start(turn, "run")
	if err != nil {
		return nil, err
	}
	if err := l.p.wait(ctx, leader); err != nil {
		return nil, err
	}
	status, err := l.awaitOneGeneration(ctx)
	if err := errors.Join(err, leader.stop(ctx)); err != nil {
		return nil, err
	}
	if !l.right {
		if err := l.b.checkCatalogue(ctx, l.data, l.p.name); err != nil {
			return nil, fmt.Errorf("the index is wrong from the start; large-load makes a new one: %w", err)
		}
	}
	l.right = false
	return status.Jobs, nil
}

// awaitOneGeneration lets the leader retire what a rebuild replaced, which would double the writes.
func (l *large) awaitOneGeneration(ctx context.Context) (product.Status, error) {
	for began := time.Now(); time.Since(began) < time.Minute; {
		status, err := l.p.cli.Status(ctx)
		if err != nil || len(status.Indexes[l.p.name].Generations) == 1 {
			return status, err
		}
		if err := async.Sleep(ctx, time.Second); err != nil {
			return status, err
		}
	}
	return product.Status{}, fmt.Errorf("%s still has several generations; large-load makes a new index", l.p.name)
}

// end checks the index, and that no job has run which could have covered for a lost change.
func (l *large) end(ctx context.Context, earlier []product.Job, wanted ...string) error {
	status, err := l.p.cli.Status(ctx)
	if err != nil {
		return err
	}
	var kinds []string
	for _, job := range jobsSince(earlier, status) {
		if job.State != "done" {
			return fmt.Errorf("the %s job is %s; see %s", job.Kind, job.State, l.p.cli.Dir)
		}
		kinds = append(kinds, job.Kind)
	}
	if !slices.Equal(kinds, wanted) {
		return fmt.Errorf("the jobs were %q, want %q; the logs in %s say why", kinds, wanted, l.p.cli.Dir)
	}
	err = l.b.checkCatalogue(ctx, l.data, l.p.name)
	l.right = err == nil
	return err
}

func jobsSince(earlier []product.Job, now product.Status) []product.Job {
	return slices.DeleteFunc(now.Jobs, func(job product.Job) bool {
		return slices.ContainsFunc(earlier, func(old product.Job) bool { return old.ID == job.ID })
	})
}

func (l *large) load(ctx context.Context, turn *scope) (sample, error) {
	if err := l.configure(turn); err != nil {
		return sample{}, err
	}
	l.right = false
	if err := l.b.engine.DeleteIndexes(ctx, "*"+l.p.name+"*"); err != nil {
		return sample{}, err
	}
	return l.timeJob(ctx, turn, nil, killedJob{kind: "snapshot", rows: l.data.rows, command: []string{"run", "--once"}})
}

func (l *large) rebuild(ctx context.Context, turn *scope) (sample, error) {
	earlier, err := l.begin(ctx, turn)
	if err != nil {
		return sample{}, err
	}
	return l.timeJob(ctx, turn, earlier, killedJob{kind: "rebuild", rows: l.data.rows, command: []string{"rebuild", l.p.name}})
}

// verify is the kind that repairs, since only that is a job and resumes. It must find a
// wrong document in each 10,000, so the check fails if the restart skips a stretch.
func (l *large) verify(ctx context.Context, turn *scope) (sample, error) {
	earlier, err := l.begin(ctx, turn)
	if err != nil {
		return sample{}, err
	}
	var ids []int
	for id := 1; id <= l.data.rows; id += 10_000 {
		ids = append(ids, id)
	}
	if err := l.b.unlogged(ctx, l.data, raiseStock(append(ids, l.data.rows))); err != nil {
		return sample{}, err
	}
	return l.timeJob(ctx, turn, earlier, killedJob{kind: "repair", rows: l.data.rows, command: []string{"verify", "--repair"}})
}

func (l *large) fanOut(ctx context.Context, turn *scope) (sample, error) {
	earlier, err := l.begin(ctx, turn)
	if err != nil {
		return sample{}, err
	}
	if err := execute(ctx, l.data.db, "UPDATE brands SET edition = edition + 1, name = CONCAT('Brand 1, edition ', edition) WHERE id = 1"); err != nil {
		return sample{}, err
	}
	return l.timeJob(ctx, turn, earlier, killedJob{kind: "fanout", rows: l.data.rows / 10, command: []string{"run", "--once"}})
}

// killedJob is a job of so many rows, with a command that starts it and leads.
type killedJob struct {
	kind    string
	rows    int
	command []string
}

// timeJob measures a job from the command's start to the exit of the one that finishes it after
// a kill. The wait for the lease is left out: it is as long at any size, and would flatter the larger.
func (l *large) timeJob(ctx context.Context, turn *scope, earlier []product.Job, job killedJob) (sample, error) {
	var takeover time.Duration
	var stored product.Job
	s, err := l.b.measure(ctx, job.rows, func(m *meter) error {
		first, err := l.p.start(turn, job.command...)
		if err != nil {
			return err
		}
		m.children = append(m.children, first)
		if err := l.awaitProgress(ctx, first, earlier, job); err != nil {
			return err
		}
		killed := time.Now()
		if err := first.kill(); err != nil {
			return err
		}
		if stored, err = l.newJob(ctx, earlier, job.kind); err != nil {
			return err
		}
		if stored.State != "running" || stored.Rows >= job.rows {
			return errTooQuick
		}
		resume := job.command
		if resume[0] != "run" {
			resume = []string{"jobs", "resume", stored.ID, "--wait"}
		}
		second, err := l.p.start(turn, resume...)
		if err != nil {
			return err
		}
		m.children = append(m.children, second)
		if err := second.awaitLog(ctx, "leading"); err != nil {
			return err
		}
		takeover = time.Since(killed)
		return second.wait(ctx)
	})
	if err != nil {
		return s, err
	}
	s.Seconds = thousandths(s.Seconds - takeover.Seconds())
	s.Detail = fmt.Sprintf("killed with %s rows stored as done; the takeover took %.1f s more", report.Count(stored.Rows), takeover.Seconds())
	return s, l.end(ctx, earlier, job.kind)
}

var errTooQuick = errors.New("the work was over before the kill; use more -large-rows")

// awaitProgress goes by the stored cursor. It asks less and less often, since each time takes CPU from the job.
func (l *large) awaitProgress(ctx context.Context, leader *child, earlier []product.Job, job killedJob) error {
	if err := leader.awaitLog(ctx, "leading"); err != nil {
		return err
	}
	for began := time.Now(); ; {
		if err := async.Sleep(ctx, max(200*time.Millisecond, time.Since(began)/5)); err != nil {
			return err
		}
		if !leader.running() {
			return cmp.Or(leader.wait(ctx), errTooQuick)
		}
		stored, err := l.newJob(ctx, earlier, job.kind)
		if err != nil || stored.Rows >= job.rows/killAfter {
			return err
		}
	}
}

// newJob returns no job if there is none of the kind yet.
func (l *large) newJob(ctx context.Context, earlier []product.Job, kind string) (product.Job, error) {
	status, err := l.p.cli.Status(ctx)
	for _, job := range jobsSince(earlier, status) {
		if job.Kind == kind {
			return job, err
		}
	}
	return product.Job{}, err
}
