package job

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// expire removes the documents whose time has passed.
type expire struct{}

func (expire) traits() state.Traits { return state.Traits{} }

func (expire) interval(tuning model.Tuning) time.Duration { return tuning.ExpireEvery }

func (expire) filter(t *target.Target) model.Filter {
	return model.Filter{ExpiredField: t.Generation.Definition.ExpiresAt}
}

func (e expire) schedule(ctx context.Context, env *Env) error {
	fields := map[string]string{}
	for _, t := range env.Targets {
		if field := e.filter(t).ExpiredField; field != "" {
			fields[t.Index] = field
		}
	}
	indexes, err := env.Cluster.MayHaveExpired(ctx, fields)
	if err != nil {
		return err
	}
	for _, t := range env.Targets {
		for cursor := (model.ListCursor{}); !cursor.Done && slices.Contains(indexes, t.Index); {
			ids, next, err := env.Cluster.List(ctx, t.Index, e.filter(t), cursor, 1)
			if err != nil {
				return err
			}
			cursor = next
			if len(ids) > 0 {
				env.Lease.With(func(s *state.State) { s.RequestOnce(t.Index, model.JobExpire, "documents have expired") })
				break
			}
		}
	}
	return nil
}

func (e expire) run(ctx context.Context, w *worker) error {
	w.begin(0)
	w.ownRate = NewRateLimit(w.env.Tuning.ExpireRowsPerSecond, w.env.Tuning.PageSize)
	return w.target.EachListed(ctx, e.filter(w.target), &w.progress.Listing, w.rewriter(ctx))
}
