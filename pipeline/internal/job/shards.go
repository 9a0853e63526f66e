package job

import (
	"context"

	"github.com/tidemark/tidemark/pipeline/internal/compare"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// shards is a reconcile of the shards that have come, gone or changed. It reads no row of the others.
type shards struct{}

func (shards) traits() state.Traits { return state.Traits{BlocksWait: true, Removes: true} }

func (shards) run(ctx context.Context, w *worker) error {
	if err := w.waiting("between passes, to spare MySQL", func() error { return reconcile{}.rest(ctx, w) }); err != nil {
		return err
	}
	w.begin(0)
	if w.job.Scope == nil { // it ended meanwhile
		return nil
	}
	part := w.target.Only(w.job.Scope.Shards)
	w.beginScan(ctx, part.Plan)
	if err := w.awaitEarlier(ctx); err != nil {
		return err
	}
	w.progress.Listing.Done = w.progress.Listing.Done || !w.job.Scope.Deletes
	return w.compare(ctx, compare.Comparison{Target: part, Found: w.submit, FindUnseen: true})
}

// listDuplicates has the lanes read, from every shard, the ids that a fill read from one alone though several hold them.
func (w *worker) listDuplicates(ctx context.Context) error {
	return w.target.EachDuplicate(ctx, w.pace, func(ids []string) error { return w.queue(ctx, ids, false) })
}

// checkNoGaps keeps a job that someone waits for from ending as if it had covered every shard.
func (w *worker) checkNoGaps() error {
	if w.job.Request == "" {
		return nil
	}
	g, _ := w.env.Lease.Snapshot().Generation(w.target.Index)
	return state.GapError(g.Index(), g.Gaps)
}
