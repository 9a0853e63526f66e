//go:build bench && linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/testenv/bench/internal/report"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

const (
	// timedShare is how much of a rebuild is timed. The rest leaves time to cancel it before it moves the alias.
	timedShare = 0.9
	// longestRebuild is how long one is timed at most.
	longestRebuild = time.Minute
	// usersWarmUp is how long the users are at work before a job is begun.
	usersWarmUp = time.Second
)

// backgroundJob is work that has begun beside the users.
type backgroundJob struct {
	// await returns when the timing should end, with the rows that the job has passed meanwhile.
	await func(context.Context) (rows int, err error)
	// end may return a detail for the turn.
	end func(context.Context) (string, error)
}

// background is a kind of work that users should not feel.
type background struct {
	// auditEvery is verify.interval.
	auditEvery time.Duration
	begin      func(p *pipeline, ctx context.Context, turn *scope, leader *child) (backgroundJob, error)
}

// backgroundTrials are those of one route.
func (b *bench) backgroundTrials(stage string, way route) []trial {
	busy, searching := habits{write: true, search: true}, habits{search: true}
	rest, rebuild := background{begin: (*pipeline).beginNothing}, background{begin: (*pipeline).beginRebuild}
	audit := background{auditEvery: time.Second, begin: (*pipeline).awaitAudit}
	return []trial{
		{stage + "/idle", b.shop, b.beside(way, habits{}, rebuild)},
		{stage + "/rebuild", b.shop, b.beside(way, busy, rebuild)},
		{stage + "/rest", b.shop, b.beside(way, busy, rest)},
		{stage + "/audit", b.shop, b.beside(way, busy, audit)},
		{stage + "/searched-rebuild", b.shop, b.beside(way, searching, rebuild)},
		{stage + "/searched-rest", b.shop, b.beside(way, searching, rest)},
	}
}

// beside times users and a job together. The turn's rows are the job's, or with no job the users' requests.
func (b *bench) beside(way route, h habits, work background) turnFunc {
	return func(ctx context.Context, turn *scope) (sample, error) {
		standing, err := b.standing(ctx, &b.flat)
		if err != nil {
			return sample{}, err
		}
		p := *standing
		p.auditEvery = &work.auditEvery
		f, err := p.follow(ctx, turn, way)
		if err != nil {
			return sample{}, err
		}
		if err := errors.Join(b.warmSearches(ctx, f.index), b.settle(ctx)); err != nil {
			return sample{}, err
		}
		group, timing := errgroup.WithContext(ctx)
		u, err := b.startUsers(timing, group, f.index, h, 2*max(longestRebuild, time.Duration(b.Seconds)*time.Second))
		if err != nil {
			return sample{}, err
		}
		var s sample
		var job backgroundJob
		group.Go(func() (err error) {
			defer close(u.stopped)
			if err := async.Sleep(timing, usersWarmUp); err != nil {
				return err
			}
			if job, err = work.begin(&p, timing, turn, f.processes[0]); err != nil {
				return err
			}
			u.timing.Store(true)
			s, err = b.timeJob(timing, job, f)
			return err
		})
		if err := group.Wait(); err != nil {
			return s, err
		}
		s.Detail, err = job.end(ctx)
		if err := errors.Join(err, u.record(&s, h), f.await(ctx, u.commits)); err != nil {
			return s, err
		}
		s.Rows = cmp.Or(s.Rows, s.Probes+s.Searches)
		return s, f.finish(ctx, b.changedBy(u.commits))
	}
}

func (b *bench) timeJob(ctx context.Context, job backgroundJob, f follower) (sample, error) {
	m, err := b.startMeter(ctx, f.processes...)
	if err != nil {
		return sample{}, err
	}
	rows, err := job.await(ctx)
	if err != nil {
		return sample{}, err
	}
	return m.stop(ctx, rows)
}

func (p *pipeline) beginNothing(context.Context, *scope, *child) (backgroundJob, error) {
	return backgroundJob{
		await: func(ctx context.Context) (int, error) {
			return 0, async.Sleep(ctx, time.Duration(p.b.Seconds)*time.Second)
		},
		end: func(context.Context) (string, error) { return "", nil },
	}, nil
}

// beginRebuild goes by what the new index has taken, since through Kafka the job's own count runs ahead of that.
func (p *pipeline) beginRebuild(ctx context.Context, turn *scope, leader *child) (backgroundJob, error) {
	earlier, err := p.writesByIndex(ctx)
	if err != nil {
		return backgroundJob{}, err
	}
	command, err := p.start(turn, "rebuild", p.name)
	if err != nil {
		return backgroundJob{}, err
	}
	awaitWrites := func(ctx context.Context, enough func(writes int) bool) (int, error) {
		for {
			now, err := p.writesByIndex(ctx)
			writes := 0
			for index, count := range now {
				if _, old := earlier[index]; !old {
					writes += count
				}
			}
			if err := cmp.Or(err, leader.alive()); err != nil || enough(writes) {
				return writes, err
			}
			if err := cmp.Or(command.alive(), async.Sleep(ctx, 100*time.Millisecond)); err != nil {
				return 0, err
			}
		}
	}
	first, err := awaitWrites(ctx, func(writes int) bool { return writes >= p.data.rows/100 })
	began := time.Now()
	return backgroundJob{
		await: func(ctx context.Context) (int, error) {
			last, err := awaitWrites(ctx, func(writes int) bool {
				return float64(writes) >= timedShare*float64(p.data.rows) || time.Since(began) > longestRebuild
			})
			return last - first, err
		},
		end: func(ctx context.Context) (string, error) { return p.endRebuild(ctx, command) },
	}, err
}

// writesByIndex counts the puts that each generation has taken.
func (p *pipeline) writesByIndex(ctx context.Context) (map[string]int, error) {
	var reply struct {
		Indices map[string]struct{ Primaries indexStats }
	}
	err := p.b.engine.call(ctx, http.MethodGet, "/"+p.name+"-*/_stats/indexing?filter_path=indices.*.primaries.indexing.index_total", nil, &reply)
	writes := map[string]int{}
	for index, stats := range reply.Indices {
		writes[index] = stats.Primaries.Indexing.Writes
	}
	return writes, err
}

// awaitAudit is for the audit that the leader starts by itself. A turn without audits cancels it.
func (p *pipeline) awaitAudit(ctx context.Context, turn *scope, leader *child) (backgroundJob, error) {
	var audit product.Job
	err := until(ctx, func() (_ bool, err error) {
		audit, err = p.runningJob(ctx, "repair")
		return audit.Rows > 0, errors.Join(err, leader.alive())
	})
	if err != nil {
		return backgroundJob{}, err
	}
	job, err := p.beginNothing(ctx, turn, leader)
	job.end = func(ctx context.Context) (string, error) {
		later, err := p.runningJob(ctx, "repair")
		if err == nil && (later.ID != audit.ID || later.Rows == audit.Rows) {
			err = fmt.Errorf("the audit did not go on for %d s; use more -rows, or fewer -seconds", p.b.Seconds)
		}
		return fmt.Sprintf("the audit compared %s rows", report.Count(later.Rows-audit.Rows)), err
	}
	return job, err
}

// runningJob returns the zero job if none of the kind runs.
func (p *pipeline) runningJob(ctx context.Context, kind string) (product.Job, error) {
	status, err := p.cli.Status(ctx)
	if i := slices.IndexFunc(status.Jobs, func(j product.Job) bool { return j.Kind == kind && j.State == "running" }); i >= 0 {
		return status.Jobs[i], err
	}
	return product.Job{}, err
}
