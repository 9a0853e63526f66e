package target

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
)

// Sharded returns the plan if it has shards, and otherwise nil.
func (t *Target) Sharded() model.ShardedPlan {
	sharded, _ := t.Plan.(model.ShardedPlan)
	return sharded
}

// Only returns a target that scans just some of the shards. It is for comparing, and takes no writes.
func (t *Target) Only(shards []model.Shard) *Target {
	return New(t.Generation, t.Sharded().Only(shards), t.cluster, t.pageSize, t.log)
}

// SharesIDs reports whether two shards could hold one id.
func (t *Target) SharesIDs() bool { return t.Sharded() != nil && t.Sharded().SharesIDs() }

// LoadsByTime reports whether the whole table can be scanned in one order of time.
func (t *Target) LoadsByTime() bool { return t.Sharded() == nil && t.Plan.ScansByTime() }

// ReadScanned is Read for ids that ScanPage has just returned. EachDuplicate makes up for what it does not notice.
func (t *Target) ReadScanned(ctx context.Context, ids []string, visit func([]string, []model.Document) error) error {
	if !t.SharesIDs() {
		return t.Read(ctx, ids, visit)
	}
	return t.read(ctx, t.Sharded().ReadScanned, ids, visit)
}

// EachDuplicate visits the ids that several shards seem to hold, a page at a time.
func (t *Target) EachDuplicate(ctx context.Context, pace func(context.Context, int) error, visit func([]string) error) error {
	if !t.SharesIDs() {
		return nil
	}
	return retry.Do(ctx, t.log, "look for ids that several shards hold", func() error {
		return t.Sharded().Duplicates(ctx, t.pageSize, func(rows int) error { return pace(ctx, rows) }, visit)
	})
}
