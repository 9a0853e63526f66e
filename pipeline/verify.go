package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// reconcile marks every difference stale. It needs no second look: reading a
// document that was right after all does no harm.
func (w *worker) reconcile(ctx context.Context) error {
	w.begin(w.target.plan.Estimate())
	err := w.waiting("for earlier changes to land", func() error {
		if err := w.catchUp(ctx, true); err != nil {
			return err
		}
		if err := w.settle(ctx); err != nil {
			return err
		}
		return w.land(ctx, []string{w.target.index})
	})
	if err != nil {
		return err
	}
	return w.compareAll(ctx, false, true)
}

// audit counts only the differences that the pipeline is not about to mend.
func (w *worker) audit(ctx context.Context) error {
	w.begin(w.target.plan.Estimate())
	if w.job.Request == "" {
		w.ownRate = newRateLimit(w.VerifyRowsPerSecond, w.PageSize)
	}
	if err := w.finish(ctx); err != nil {
		return err
	}
	if err := w.compareAll(ctx, true, w.job.Kind == JobRepair); err != nil {
		return err
	}
	if r := w.progress.Report; r.Differences() > 0 {
		w.Log.Warn("the index differed from MySQL", "index", w.target.index,
			"missing", r.Missing, "stale", r.Stale, "orphaned", r.Orphaned, "repaired", w.job.Kind == JobRepair)
	}
	return w.finish(ctx)
}

func (w *worker) compareAll(ctx context.Context, recheck, mend bool) error {
	c := comparison{Options: w.Options, target: w.target, progress: &w.progress, pace: w.pace, found: w.submit}
	if recheck {
		c.barrier = func(ctx context.Context) error { return w.barrier(ctx, w.target.index) }
	}
	if !mend {
		c.found = func(ctx context.Context, _ []string) error { return w.submit(ctx, nil) }
	}
	if err := errors.Join(c.run(ctx), w.drain(ctx)); err != nil {
		return err
	}
	w.changeGeneration(func(g *Generation) {
		g.Compared = time.Now()
		if r := w.progress.Report; recheck {
			g.Drift = Drift{Found: g.Compared, Missing: r.Missing, Stale: r.Stale, Orphaned: r.Orphaned, Remaining: r.Differences()}
		}
		if mend {
			g.Drift.Remaining = 0
		}
		if mend && !g.Abandoned.IsZero() && w.job.Created.After(g.Abandoned) {
			g.Abandoned = time.Time{}
			w.mended.Add(1)
		}
	})
	return nil
}

// Verify compares the live generation of alias with MySQL and writes nothing.
// While a leader runs, it reports only what survives a barrier.
func (n *Node) Verify(ctx context.Context, alias string, progress func(Job)) (Report, error) {
	o := n.options
	job := Job{Kind: JobVerify, Alias: alias, State: JobRunning}
	err := n.withLive(ctx, alias, func(source Source, t *target, state State) error {
		job.Total = t.plan.Estimate()
		limit := newRateLimit(o.MaxRowsPerSecond, o.PageSize)
		c := comparison{
			Options: o, target: t, progress: &job.JobProgress,
			found: func(context.Context, []string) error { return nil },
			pace: func(ctx context.Context, rows int) error {
				err := yieldWhileBusy(ctx, o, source, func(why string) {
					job.Waiting = why
					progress(job)
				})
				if err != nil || limit == nil {
					return err
				}
				return limit.WaitN(ctx, rows)
			},
		}
		if state.Lease.alive() && t.generation.incomplete() == nil {
			c.barrier = func(ctx context.Context) error { return n.waitWhileLed(ctx, alias) }
			if err := c.barrier(ctx); err != nil {
				return err
			}
		}
		if err := o.Cluster.Refresh(ctx, []string{t.index}); err != nil {
			return err
		}
		return c.run(ctx)
	})
	return job.Report, err
}

// waitWhileLed passes a barrier, or returns once there is no leader to hold one.
func (n *Node) waitWhileLed(ctx context.Context, alias string) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for {
			state, err := n.state(waiting)
			if err != nil || time.Since(state.Lease.RenewedAt) > 2*state.Lease.Duration || sleep(waiting, time.Second) != nil {
				return
			}
		}
	}()
	_, err := n.Ask(waiting, Request{Action: AskWait, Alias: alias, IgnoreReplication: true})
	if errors.Is(err, context.Canceled) {
		return ctx.Err()
	}
	return err
}

// withLive lends use the live generation of alias, planned as it was built.
func (n *Node) withLive(ctx context.Context, alias string, use func(Source, *target, State) error) (err error) {
	o := n.options
	if _, err := n.Definition(alias); err != nil {
		return err
	}
	state, _, err := o.Store.LoadState(ctx)
	if err != nil {
		return err
	}
	indexes, err := o.Cluster.Describe(ctx, alias)
	if err != nil {
		return err
	}
	var live *Generation
	for _, index := range indexes {
		if number, numbered := generationNumber(alias, index.Name); numbered && index.HasAlias && index.Definition != nil {
			if live = state.generation(index.Name); live == nil {
				live = &Generation{Alias: alias, Number: number, Definition: *index.Definition}
			}
		}
	}
	if live == nil {
		return fmt.Errorf("%s has no index that this pipeline built; run `tidemark run --once` first", alias)
	}
	source, err := o.Database.Connect(ctx, state.Checkpoint)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	plan, err := source.Plan(ctx, alias, live.Definition)
	if err != nil {
		return err
	}
	return use(source, newTarget(*live, plan), state)
}
