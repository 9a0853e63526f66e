package job

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// rollback gives the alias back to the previous generation.
type rollback struct{}

func (rollback) traits() state.Traits { return state.Traits{MovesAlias: true, ReadOnly: true} }

func (rollback) accept(_ context.Context, env *Env, request model.Request) (string, error) {
	return env.start((*state.State).StartOnPrevious, request)
}

func (rollback) run(ctx context.Context, w *worker) error {
	w.begin(0)
	return w.swap(ctx, func() error { return nil })
}
