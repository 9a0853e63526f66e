package job

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// catchUp brings the changes that the checkpoint passed while an index was waiting or blocked.
// It reads the log again, so nothing had to be kept in the meantime.
type catchUp struct{}

func (catchUp) traits() state.Traits { return state.Traits{BlocksWait: true, Removes: true} }

func (catchUp) run(ctx context.Context, w *worker) error {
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
		return w.rewriteLogged(ctx, model.Span{To: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)})
	})
}
