package job

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

// snapshot scans the whole table into a new generation, beside the feed.
type snapshot struct{}

func (snapshot) traits() state.Traits {
	return state.Traits{BlocksWait: true, FullPass: true, Fills: true}
}

func (s snapshot) run(ctx context.Context, w *worker) error {
	if w.progress.Cursor.Phase == "" {
		if err := w.waiting("for earlier commits to become visible", func() error { return s.startFollowing(ctx, w) }); err != nil {
			return err
		}
	}
	if err := s.scan(ctx, w); err != nil {
		return err
	}
	if err := w.drain(ctx); err != nil {
		return err
	}
	if err := errors.Join(w.listDuplicates(ctx), w.drain(ctx)); err != nil {
		return err
	}
	w.wakeScheduler()
	// Rows that moved past the cursor are in the feed up to here.
	if err := w.env.Barrier.AwaitConfirmed(ctx); err != nil {
		return err
	}
	// The checkpoint may have left some of them to a catch-up, which finds them in the log only while the
	// plan is scanning. And a change of the schema cuts the scan short, and leaves the rest to a reconcile.
	index, last := w.target.Index, 0
	w.env.Lease.With(func(s *state.State) { last = s.NoteAwaited(index) })
	err := w.waiting("for the jobs that complete it", func() error {
		return w.env.Lease.AwaitJobs(ctx, func(s *state.State) bool { return !s.IsReconciling(index, last) && !s.IsCatchingUp(index, last) })
	})
	if err == nil {
		w.target.Plan.SetScanning(false)
		w.env.Lease.With(func(s *state.State) { s.NoteFilled(index) })
	}
	return err
}

// scan goes by key unless told otherwise. That reads each page of the table once, however small MySQL's buffer pool.
func (s snapshot) scan(ctx context.Context, w *worker) error {
	phase, tuning := w.progress.Cursor.Phase, w.env.Tuning
	switch {
	case phase == watermark.Finished:
		return nil
	case phase == watermark.ByKey:
	case w.target.Plan.LoadsByTime() && !tuning.ScanByKey && (tuning.ScanByTime || phase != ""):
		return s.scanByTime(ctx, w)
	default:
		ranges, err := w.target.KeyRanges(ctx, tuning.Lanes/lanesForEachRange)
		if err != nil {
			return err
		}
		w.progress = model.JobProgress{Cursor: ranges[0], Ranges: ranges[1:]}
	}
	w.target.Plan.SetScanning(false) // a change of time moves no row in this order
	return w.scanRanges(ctx)
}

func (snapshot) scanByTime(ctx context.Context, w *worker) error {
	cursor, windows := &w.progress.Cursor, w.env.Tuning.Windows
	readClock := func() (watermark.Clock, error) {
		return retry.Value(ctx, w.env.Log, "read MySQL's clock", func() (watermark.Clock, error) { return w.target.Plan.Clock(ctx) })
	}
	if cursor.Phase == "" {
		clock, err := readClock()
		if err != nil {
			return err
		}
		w.progress = model.JobProgress{Cursor: windows.Start(clock)}
	}
	for cursor.Phase != watermark.Finished {
		if err := w.scanPhase(ctx); err != nil {
			return err
		}
		clock, err := readClock()
		if err != nil {
			return err
		}
		*cursor = windows.Next(*cursor, clock)
		if err := w.submit(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// startFollowing returns once every change is either visible to the scan or
// certain to come through the feed.
func (s snapshot) startFollowing(ctx context.Context, w *worker) error {
	if err := w.env.Barrier.AwaitConfirmed(ctx); err != nil {
		return err
	}
	if !w.job.Started {
		if err := s.reconcileUnlessEmpty(ctx, w); err != nil {
			return err
		}
	}
	w.beginScan(ctx, w.target.Plan)
	if err := w.env.Lease.Save(ctx); err != nil {
		return err
	}
	w.target.Following.Store(true)
	w.wakeScheduler()
	return w.env.Barrier.AwaitVisible(ctx)
}

// reconcileUnlessEmpty covers a state that was restored to before a fill that has
// run. A scan deletes nothing, and the changes until now were not followed.
func (snapshot) reconcileUnlessEmpty(ctx context.Context, w *worker) error {
	cluster, index := w.env.Cluster, w.target.Index
	count, err := retry.Value(ctx, w.env.Log, "count the new index's documents", func() (int64, error) {
		if err := cluster.Refresh(ctx, []string{index}); err != nil {
			return 0, err
		}
		return cluster.Count(ctx, index)
	})
	if count > 0 {
		w.env.Lease.With(func(s *state.State) { s.RequestReconcileAfterFill(index) })
	}
	return err
}
