package job

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// catchUp brings the changes that the checkpoint passed while an index was waiting or blocked.
// It reads the log again, so nothing had to be kept in the meantime.
type catchUp struct{}

func (catchUp) traits() state.Traits { return state.Traits{BlocksWait: true, Removes: true} }

func (c catchUp) run(ctx context.Context, w *worker) error {
	flush := func() error {
		return w.waiting("for the index's queue to empty", func() error { return w.env.Lanes.Flush(ctx, []string{w.target.Index}) })
	}
	// Until the job begins, more changes can join it.
	if err := flush(); err != nil {
		return err
	}
	w.begin(0)
	if err := flush(); err != nil {
		return err
	}
	if job, _ := w.env.Lease.Snapshot().Job(w.job.ID); job.Queued {
		return nil
	}
	return w.orReconcile(ctx, func() error {
		if err := w.awaitEarlier(ctx); err != nil {
			return err
		}
		if w.progress.History.Server == "" {
			w.progress.History = *w.job.From
		}
		// The position alone says where to start, and the log's end where to stop.
		all := model.Span{To: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)}
		err := w.eachLogged(ctx, all, func(stale model.Stale) error { return c.rewrite(ctx, w, stale) })
		if err != nil || len(w.progress.Shards) == 0 {
			return err
		}
		return w.compareShards(ctx, model.Scope{Shards: w.progress.Shards, Deletes: true})
	})
}

// rewrite leaves for later the shards whose changes cannot be traced, so that the others need no comparison.
// Unlike a replay's, these changes are new to the index, so they can explain a mass delete.
func (catchUp) rewrite(ctx context.Context, w *worker, stale model.Stale) error {
	evidence := stale.Evidence()
	noteEvidence := func() { w.env.Lease.With(func(s *state.State) { s.NoteEvidenceOf(w.job.ID, evidence) }) }
	if shards := state.JoinShards(w.progress.Shards, stale.ReconcileShards); shards != nil && stale.ReconcileReason != "" {
		noteEvidence()
		outcome := "reconciled " + describeShards(shards) + ", because " + stale.ReconcileReason
		w.env.Lease.With(func(s *state.State) { s.NoteOutcome(w.job.ID, outcome) })
		// A comparison that an earlier term began has not seen this change.
		w.progress = model.JobProgress{Rows: w.progress.Rows, History: w.progress.History, Shards: shards}
		stale.ReconcileReason = ""
	}
	err := w.target.EachStale(ctx, stale, w.rewriter(ctx))
	if model.IsError[target.Untraceable](err) {
		noteEvidence()
	}
	return err
}

func describeShards(shards []model.Shard) string {
	switch first := shards[0]; {
	case len(shards) > 1:
		return plural.Of(len(shards), "shard")
	case first == model.Shard{Server: first.Server}:
		return "server " + first.Server
	default:
		return first.Name()
	}
}
