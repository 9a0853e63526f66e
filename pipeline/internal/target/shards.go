package target

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
)

// Only returns a target that scans just some of the shards. It is for comparing, and takes no writes.
func (t *Target) Only(shards []model.Shard) *Target {
	return New(t.Generation, t.Plan.Only(shards), t.cluster, t.pageSize, t.log)
}

// EachDuplicate visits the ids that several shards seem to hold, a page at a time.
func (t *Target) EachDuplicate(ctx context.Context, pace func(context.Context, int) error, visit func([]string) error) error {
	if !t.Plan.SharesIDs() {
		return nil
	}
	return retry.Do(ctx, t.log, "look for ids that several shards hold", func() error {
		return t.Plan.Duplicates(ctx, t.pageSize, func(rows int) error { return pace(ctx, rows) }, visit)
	})
}
