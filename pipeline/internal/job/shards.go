package job

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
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
	return w.compareShards(ctx, *w.job.Scope)
}

func (w *worker) compareShards(ctx context.Context, scope model.Scope) error {
	part := w.target.Only(scope.Shards)
	w.beginScan(ctx, part.Plan)
	if err := w.awaitEarlier(ctx); err != nil {
		return err
	}
	w.progress.Listing.Done = w.progress.Listing.Done || !scope.Deletes
	return w.compare(ctx, w.inPlaceOfChanges(part))
}

// awaitServers gives those that are down some time. The term ends if one returns.
func (w *worker) awaitServers(ctx context.Context) error {
	var left time.Duration
	var why string
	w.env.Lease.With(func(s *state.State) { left, why = s.WaitForServers(w.job) })
	if left == 0 || w.env.ShortLived {
		return nil
	}
	return w.waiting(why, func() error { return async.Sleep(ctx, left) })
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
