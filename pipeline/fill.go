package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// fill scans the whole table into a new generation, beside the feed.
func (w *worker) fill(ctx context.Context) error {
	plan, cursor := w.target.plan, &w.progress.Cursor
	if cursor.Phase == "" {
		if err := w.waiting("for earlier commits to become visible", func() error { return w.startFollowing(ctx) }); err != nil {
			return err
		}
	}
	byTime := plan.ScansByTime() && !w.ScanByKey
	if cursor.Phase == "" || !byTime && cursor.Phase != watermark.ByKey && cursor.Phase != watermark.Finished {
		w.progress = JobProgress{Cursor: watermark.Cursor{Phase: watermark.ByKey}}
		if byTime {
			clock, err := w.clock(ctx)
			if err != nil {
				return err
			}
			*cursor = w.Windows.Start(clock)
		}
	}
	for cursor.Phase != watermark.Finished {
		if err := w.scanPhase(ctx); err != nil {
			return err
		}
		clock, err := w.clock(ctx)
		if err != nil {
			return err
		}
		*cursor = w.Windows.Next(*cursor, clock)
		if err := w.submit(ctx, nil); err != nil {
			return err
		}
	}
	// Rows that moved past the cursor are in the feed up to here.
	if err := w.drain(ctx); err != nil {
		return err
	}
	if err := w.catchUp(ctx, true); err != nil {
		return err
	}
	plan.SetScanning(false)
	w.changeGeneration(func(g *Generation) { g.Filled, g.Compared = true, time.Now() })
	return nil
}

// startFollowing returns once every change is either visible to the scan or
// certain to come through the feed.
func (w *worker) startFollowing(ctx context.Context) error {
	if err := w.catchUp(ctx, true); err != nil {
		return err
	}
	if !w.job.Started {
		if err := w.doubtUnlessEmpty(ctx); err != nil {
			return err
		}
	}
	w.begin(w.target.plan.Estimate())
	if err := w.keeper.save(ctx); err != nil {
		return err
	}
	w.target.following.Store(true)
	nudge(w.jobsChanged)
	return w.settle(ctx)
}

// doubtUnlessEmpty covers a state that was restored to before a fill that has
// run. A scan deletes nothing, and the changes until now were not followed.
func (w *worker) doubtUnlessEmpty(ctx context.Context) error {
	count, err := retryValue(ctx, w.Log, "count the new index's documents", func() (int64, error) {
		if err := w.Cluster.Refresh(ctx, []string{w.target.index}); err != nil {
			return 0, err
		}
		return w.Cluster.Count(ctx, w.target.index)
	})
	if count > 0 {
		w.changeJobs(func(s *State) {
			if g := s.generation(w.target.index); g != nil {
				s.addJob(*g, Job{Kind: JobReconcile, Cause: "the index held documents before it was filled"})
			}
		})
	}
	return err
}

func (w *worker) clock(ctx context.Context) (watermark.Clock, error) {
	return retryValue(ctx, w.Log, "read MySQL's clock", func() (watermark.Clock, error) { return w.target.plan.Clock(ctx) })
}

// scanPhase submits the rest of the cursor's phase. A page that fails is asked
// for again; only a short one ends the phase.
func (w *worker) scanPhase(ctx context.Context) error {
	for more := true; more; {
		var ids []string
		var err error
		if ids, more, err = scanPage(ctx, w.Options, w.target.plan, &w.progress.Cursor); err != nil {
			return err
		}
		if err := w.pace(ctx, len(ids)); err != nil {
			return err
		}
		w.progress.Rows += int64(len(ids))
		if err := w.submit(ctx, ids); err != nil {
			return err
		}
	}
	return nil
}

// scanPage reads one page of ids and moves the cursor past them.
func scanPage(ctx context.Context, o *Options, plan Plan, cursor *watermark.Cursor) (ids []string, more bool, err error) {
	rows, err := retryValue(ctx, o.Log, "scan the table", func() ([]watermark.Row, error) { return plan.Scan(ctx, *cursor, o.PageSize) })
	if err != nil || len(rows) == 0 {
		return nil, false, err
	}
	ids = make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.Key
	}
	last := rows[len(rows)-1]
	cursor.After = &last
	return ids, len(rows) == o.PageSize, nil
}

func (w *worker) changeGeneration(change func(*Generation)) {
	w.keeper.with(func(s *State) {
		if g := s.generation(w.target.index); g != nil {
			change(g)
		}
	})
}

// minSwapShare is the part of the live generation's documents that a new one
// must have to take its place unforced.
const minSwapShare = 0.8

func (w *worker) rebuild(ctx context.Context) error {
	if err := w.fill(ctx); err != nil {
		return err
	}
	err := w.waiting("for the new index's shards", func() error {
		return Retry(ctx, w.Log, "restore the index's settings", func() error { return w.Cluster.FinishLoading(ctx, w.target.generation) })
	})
	if err != nil {
		return err
	}
	return w.swap(ctx, !w.job.Force)
}

func (w *worker) rollback(ctx context.Context) error {
	w.begin(0)
	return w.swap(ctx, false)
}

// swap gives the alias to the job's generation once that is complete.
func (w *worker) swap(ctx context.Context, guarded bool) error {
	if w.Polled { // or documents that the live generation has lost would return
		w.changeJobs(func(s *State) { s.doubt(w.target.index, "polling cannot see deletes") })
	}
	if err := w.finish(ctx); err != nil {
		return err
	}
	state := w.keeper.snapshot()
	g := state.generation(w.target.index)
	if g == nil || g.Role == Live {
		return nil
	}
	if err := g.incomplete(); err != nil {
		return err
	}
	if guarded {
		if err := w.checkSwap(ctx, &state); err != nil {
			return err
		}
	}
	swapping := false
	w.change(func(job *Job) { job.Swapping, swapping = true, true })
	if !swapping {
		return nil // it was cancelled
	}
	err := Retry(ctx, w.Log, "move the alias", func() error {
		if err := w.keeper.save(ctx); err != nil { // a deposed leader must not move it
			return err
		}
		return w.Cluster.PointAlias(ctx, *g, w.job.Adopt)
	})
	if err != nil {
		return err
	}
	w.keeper.with(func(s *State) {
		if s.generation(g.Index()) != nil {
			s.promote(g.Index())
		}
	})
	w.Log.Info("alias moved", "alias", g.Alias, "index", g.Index())
	return nil
}

func (w *worker) checkSwap(ctx context.Context, state *State) error {
	serving := w.job.Alias
	if live := state.withRole(serving, Live); live != nil {
		serving = live.Index()
	}
	var had, has int64
	var failures map[string]int
	err := Retry(ctx, w.Log, "compare the two generations", func() (err error) {
		if failures, err = w.Store.CountFailures(ctx); err != nil {
			return err
		}
		if had, err = w.Cluster.Count(ctx, serving); err != nil {
			return err
		}
		has, err = w.Cluster.Count(ctx, w.target.index)
		return err
	})
	flags := "--force"
	if w.job.Adopt {
		flags = "--adopt --force"
	}
	refused := fmt.Sprintf("the alias was not moved; if that is expected, run `tidemark rebuild %s %s`", w.job.Alias, flags)
	switch index := w.target.index; {
	case err != nil:
		return err
	case failures[index] > failures[serving]:
		return fmt.Errorf("%s has more failures (%d) than %s (%d), see `tidemark failures list`: %s", index, failures[index], serving, failures[serving], refused)
	case float64(has) < minSwapShare*float64(had):
		return fmt.Errorf("%s has far fewer documents (%d) than %s (%d): %s", index, has, serving, had, refused)
	}
	return nil
}
