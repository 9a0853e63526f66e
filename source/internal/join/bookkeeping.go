package join

import (
	"context"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/hiddenkey"
)

// readHiddenKeys returns nil if the documents keep none.
func (r Reader) readHiddenKeys(ctx context.Context, b *batch, keys []string, roots groups) (*hiddenkey.Batch, error) {
	if r.HiddenKeys == nil {
		return nil, nil
	}
	return r.HiddenKeys.Read(ctx, b.querier, lists.Filter(keys, func(key string) bool { return len(roots[key].Rows) > 0 }))
}

// withBookkeeping returns a root's body as its index is to get it.
func (r Reader) withBookkeeping(body []byte, key string, hidden *hiddenkey.Batch) []byte {
	if !r.Bookkeeping || body == nil || hidden == nil {
		return body
	}
	return bookkeeping.Attach(body, bookkeeping.Entry{Keys: hidden.Keys(key)})
}
