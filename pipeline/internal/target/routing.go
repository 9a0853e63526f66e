package target

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// Routed reports whether the documents may be on any shard, as those of a foreign index may.
func (t *Target) Routed() bool { return t.foreign != nil || t.Generation.Definition.Routed() }

// fetchRouted asks every shard, and returns the newest copy of each id.
func (t *Target) fetchRouted(ctx context.Context, ids []string, search model.CopySearch) ([]model.Stored, error) {
	router, err := model.RouterOf(t.cluster)
	if err != nil {
		return nil, err
	}
	if search.Routings, err = router.ShardRoutings(ctx, t.Index); err != nil {
		return nil, err
	}
	found, err := router.Copies(ctx, t.Index, ids, search)
	if err != nil {
		return nil, err
	}
	stored := make([]model.Stored, len(ids))
	for i, copies := range found {
		if len(copies) == 0 {
			continue
		}
		slices.SortStableFunc(copies, func(a, b model.Copy) int { return cmp.Compare(b.Version, a.Version) })
		stored[i] = copies[0].Stored
		for _, stray := range copies[1:] {
			stored[i].Strays = append(stored[i].Strays, stray.Routing)
		}
	}
	return stored, nil
}
