package plan

import (
	"context"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// tryUnlessTwinDid has MySQL prepare a query, unless it has accepted the same for a shard with the same structure.
func (b *binder) tryUnlessTwinDid(ctx context.Context, key, query string) error {
	tables := lists.Map(b.graph.Uses, func(u *watch.Use) *schema.Table { return u.Table })
	return b.Catalog.TryOnceForTwins(tables, query, func() error {
		_, err := b.resultTypes(ctx, key, query)
		return err
	})
}
