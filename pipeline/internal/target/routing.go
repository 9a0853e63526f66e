package target

import (
	"cmp"
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// Routed reports whether the documents may be on any shard, as those of a foreign index may.
func (t *Target) Routed() bool { return t.foreign != nil || t.Generation.Definition.Routed() }

// fetch returns the newest copy of each id. In a routed index it asks every shard.
func (t *Target) fetch(ctx context.Context, ids []string, options model.FetchOptions) ([]model.Stored, error) {
	options.Bookkeeping = t.Generation.Definition.Bookkeeping != ""
	if !t.Routed() {
		return t.cluster.Fetch(ctx, t.Index, ids, options)
	}
	routings, err := t.cluster.ShardRoutings(ctx, t.Index)
	if err != nil {
		return nil, err
	}
	found, err := t.cluster.Copies(ctx, t.Index, ids, routings, options)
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
