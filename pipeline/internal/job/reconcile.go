package job

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/compare"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// reconcile rewrites every document that differs. It needs no second look:
// reading a document that was right after all does no harm.
type reconcile struct{}

func (reconcile) traits() state.Traits {
	return state.Traits{BlocksWait: true, FullPass: true, Removes: true}
}

func (reconcile) accept(_ context.Context, env *Env, request model.Request) (string, error) {
	return env.start((*state.State).StartOnLive, request)
}

func (r reconcile) run(ctx context.Context, w *worker) error {
	if err := w.waiting("between passes, to spare MySQL", func() error { return r.rest(ctx, w) }); err != nil {
		return err
	}
	return w.rewriteDifferences(ctx)
}

func (reconcile) rest(ctx context.Context, w *worker) error {
	for {
		changed, s := w.env.Lease.NextJobChange(), w.env.Lease.Snapshot()
		job, _ := s.Job(w.job.ID)
		rest := s.RestBefore(job)
		if rest == 0 {
			return nil
		}
		if err := async.SleepUnless(ctx, rest, changed); err != nil {
			return err
		}
	}
}

func (w *worker) rewriteDifferences(ctx context.Context) error {
	w.beginScan(ctx, w.target.Plan)
	if err := w.awaitEarlier(ctx); err != nil {
		return err
	}
	if err := w.compare(ctx, w.inPlaceOfChanges(w.target)); err != nil {
		return err
	}
	w.env.Lease.With(func(s *state.State) { s.NoteRepaired(w.job) })
	return nil
}

// inPlaceOfChanges returns a comparison that stands for changes whose ids are unknown. One of those may
// have undone a write that is still on its way, so being right now is not always enough.
func (w *worker) inPlaceOfChanges(of *target.Target) compare.Comparison {
	return compare.Comparison{
		Target: of, Found: w.submit, FindUnseen: true,
		AtRisk: w.env.Lease.Snapshot().AtRiskOfLateWrite(of.Index), BeforeListing: w.watchForUnnamedWrites,
	}
}

// watchForUnnamedWrites leaves to the barrier the late writes that the listing of orphans will not show.
func (w *worker) watchForUnnamedWrites(ctx context.Context) (err error) {
	if !w.env.Lease.Snapshot().InDoubt(w.target.Index) {
		return nil
	}
	var listed int64
	if w.progress.Listing == (model.ListCursor{}) {
		if listed, err = w.target.RefreshUpTo(ctx); err != nil {
			return err
		}
	}
	w.env.Lease.With(func(s *state.State) { s.NoteComparedInDoubt(w.target.Index, listed) })
	return nil
}

// compare runs a comparison of the job's generation, from and into the job's progress.
// Every job that deletes by comparison comes through here, so none runs without the guard.
func (w *worker) compare(ctx context.Context, c compare.Comparison) error {
	c.Target, c.Progress, c.Pace, c.Log = cmp.Or(c.Target, w.target), &w.progress, w.pace, w.env.Log
	c.PaceUnresumable, c.Pacer = w.paceUnresumable, w.env.Lanes.Pacer
	if !Traits(w.job.Kind).ReadOnly {
		c.BeforeRemoving = (&guard{worker: w, comparison: &c}).admit
	}
	err := c.Run(ctx)
	if err == nil {
		err = w.clearFailures(ctx, &c)
	}
	return errors.Join(err, w.drain(ctx))
}

// clearFailures follows a comparison. A document can be right and still be listed, if what made it
// fail has gone and left it as it was. Only a write clears that, and here it changes no content.
func (w *worker) clearFailures(ctx context.Context, c *compare.Comparison) error {
	listed, err := w.failedIDs(ctx)
	if err != nil {
		return err
	}
	for ids := range slices.Chunk(listed, w.env.Tuning.PageSize) {
		right, err := c.Right(ctx, ids)
		if err != nil {
			return err
		}
		if err := w.submit(ctx, right); err != nil {
			return err
		}
	}
	return nil
}

// orReconcile runs work that goes by keys, and compares everything instead if that
// finds changes which cannot be traced. A resumed job goes on with whichever it was doing.
func (w *worker) orReconcile(ctx context.Context, work func() error) error {
	if !w.progress.Reconciling {
		err := work()
		cause, untraceable := errors.AsType[target.Untraceable](err)
		if !untraceable {
			return err
		}
		w.env.Log.Warn("the job compares everything", "job", w.job.ID, "kind", w.job.Kind, "cause", cause)
		w.env.Lease.With(func(s *state.State) { s.NoteOutcome(w.job.ID, "reconciled the whole index, because "+string(cause)) })
		w.progress = model.JobProgress{Reconciling: true}
	}
	return w.rewriteDifferences(ctx)
}

// countForTable adds a finished reconcile to the work of the table that caused it, if one did.
func (w *worker) countForTable() {
	if w.job.Table == "" {
		return
	}
	report := w.progress.Report
	read := max(report.Checked, report.Differences())
	work := model.TableWork{Reconciles: 1, Read: read, Written: report.Differences(), Spared: read - report.Differences()}
	w.env.Counters.Work.Add(w.job.Generation, model.Work{w.job.Table: work})
}

// leaveToReconcile hands the job's work to a reconcile, which other triggers can share.
func (w *worker) leaveToReconcile(cause string) {
	w.env.Lease.With(func(s *state.State) { s.ReplaceByReconcile(w.job.ID, cause) })
}
