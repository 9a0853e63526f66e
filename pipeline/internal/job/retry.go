package job

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// retryFailures writes the failed documents of all the alias's generations again.
type retryFailures struct{}

func (retryFailures) traits() state.Traits { return state.Traits{} }

func (retryFailures) accept(_ context.Context, env *Env, request model.Request) (string, error) {
	return env.start(func(s *state.State, request model.Request) (string, error) {
		s.Unpause(request.Alias)
		return s.StartOnLive(request)
	}, request)
}

func (retryFailures) run(ctx context.Context, w *worker) error {
	w.begin(0)
	w.origin.Vectors = model.VectorWork{Urgency: model.Urgent, Retry: true}
	live := w.target
	for _, w.target = range w.env.Targets {
		if w.target.Generation.Alias != w.job.Alias {
			continue
		}
		if err := w.rewriteFailures(ctx); err != nil {
			return err
		}
	}
	w.target = live
	return w.awaitVectors(ctx)
}

func (w *worker) rewriteFailures(ctx context.Context) error {
	rewrite := w.rewriter(ctx)
	return retry.Do(ctx, w.env.Log, "retry the failures", func() error {
		return w.env.Store.Failures(ctx, w.target.Index, func(page []model.Failure) error {
			ids := make([]string, len(page))
			for i, failure := range page {
				ids[i] = failure.ID
			}
			return rewrite(ids)
		})
	})
}
