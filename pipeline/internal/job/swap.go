package job

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// swap gives the alias to the job's generation, once that is complete and check has passed.
func (w *worker) swap(ctx context.Context, check func() error) error {
	holder, index := w.env.Lease, w.target.Index
	if w.env.Tuning.Polled { // or documents that the live generation has lost would return
		holder.With(func(s *state.State) { s.RequestReconcile(index, "polling cannot see deletes") })
	}
	if err := w.awaitVectors(ctx); err != nil {
		return err
	}
	// That may have taken hours, and did not cover the documents that became pending meanwhile.
	if len(w.target.Generation.Definition.Embeddings) > 0 {
		if err := w.awaitVectors(ctx); err != nil {
			return err
		}
	}
	g, exists := holder.Snapshot().Generation(index)
	if !exists || g.Role == model.Live {
		return nil
	}
	if g.Skipped {
		return model.Replan("%s takes no writes", index)
	}
	if err := state.Incomplete(g); err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	var swapping bool
	holder.With(func(s *state.State) { swapping = s.BeginSwap(w.job.ID) })
	if !swapping {
		return nil // it was cancelled
	}
	err := retry.Do(ctx, w.env.Log, "move the alias", func() error {
		if err := holder.Save(ctx); err != nil { // a deposed leader must not move it
			return err
		}
		replace, err := w.replacesIndex(ctx)
		if err != nil {
			return err
		}
		return w.env.Cluster.PointAlias(ctx, g, replace)
	})
	if err != nil {
		return err
	}
	holder.With(func(s *state.State) { s.Promote(index) })
	w.env.Log.Info("alias moved", "alias", g.Alias, "index", index)
	return nil
}

// replacesIndex reports whether an index has the alias's name, and is the one that the user agreed to delete.
func (w *worker) replacesIndex(ctx context.Context) (bool, error) {
	if !w.job.Adopt {
		return false, nil
	}
	indexes, err := w.env.Cluster.Describe(ctx, w.job.Alias)
	for _, index := range indexes {
		if index.Name != w.job.Alias {
			continue
		}
		if w.job.DeletesIndex != index.Identity && w.job.DeletesIndex != model.AnyIndex {
			return false, model.Mistake("indexes."+index.Name, "index %q was created or restored after this adoption was asked for, so it was not deleted", index.Name).
				Fix("stop whatever writes to it, then run `tidemark rebuild %s --adopt` again", index.Name)
		}
		return true, nil
	}
	return false, err
}
