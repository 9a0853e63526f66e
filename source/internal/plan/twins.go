package plan

import "context"

// tryUnlessTwinDid has MySQL prepare a query, unless it has accepted the same for a shard with the same structure.
func (b *binder) tryUnlessTwinDid(ctx context.Context, key, query string) error {
	return b.Catalog.TryOnceForTwins(tablesOf(b.graph.Uses), query, func() error {
		_, err := b.resultTypes(ctx, key, query)
		return err
	})
}
