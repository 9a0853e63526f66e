package job

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// cascade rewrites the documents that hold a key which MySQL has forgotten.
type cascade struct{}

func (cascade) traits() state.Traits { return state.Traits{BlocksWait: true} }

func (cascade) run(ctx context.Context, w *worker) error {
	w.begin(0)
	w.origin = w.job.KeySearch.Origin()
	// Reads from before the cascade land first, or the search would miss them.
	if err := w.env.Barrier.Flush(ctx, w.target.Index); err != nil {
		return err
	}
	err := w.target.EachListed(ctx, model.Filter{KeySearch: w.job.KeySearch}, &w.progress.Listing, w.rewriter(ctx))
	if errors.Is(err, model.ErrNotSearchable) {
		w.leaveToReconcile(err.Error())
		return nil
	} else if err != nil {
		return err
	}
	// A document that failed may depend on the key, and never have come to hold it.
	return w.rewriteFailures(ctx)
}
