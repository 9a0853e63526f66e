package target

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

// A lookup's every page may sort all its matches, so its pages are long.
const lookupPageSize = 20_000

// ScanPage reads one page of ids from the table and moves the cursor past them.
func (t *Target) ScanPage(ctx context.Context, cursor *watermark.Cursor) (page model.Page, more bool, err error) {
	return t.ScanUpTo(ctx, cursor, t.pageSize)
}

// ScanUpTo is ScanPage for a page of no more than most ids.
func (t *Target) ScanUpTo(ctx context.Context, cursor *watermark.Cursor, most int) (page model.Page, more bool, err error) {
	size := min(most, t.pageSize)
	rows, err := retried(ctx, t, "scan the table", nil, func() ([]watermark.Row, error) { return t.Plan.Scan(ctx, *cursor, size) })
	if err != nil || len(rows) == 0 {
		return page, false, err
	}
	page = model.Page{IDs: make([]string, len(rows)), Shards: make([]string, len(rows))}
	for i, row := range rows {
		page.IDs[i], page.Shards[i] = row.DocumentID(), row.Shard
	}
	cursor.After = new(rows[len(rows)-1])
	return page, len(rows) == size, nil
}

// KeyRanges returns cursors that together scan the whole table by key: so many, or fewer.
func (t *Target) KeyRanges(ctx context.Context, count int) ([]watermark.Cursor, error) {
	ranges := []watermark.Cursor{{Phase: watermark.ByKey}}
	if count < 2 {
		return ranges, nil
	}
	places, err := retry.Value(ctx, t.log, "split the table", func() ([]watermark.Row, error) { return t.Plan.Split(ctx, count) })
	for i, place := range places {
		ranges[i].Through = &place
		ranges = append(ranges, watermark.Cursor{Phase: watermark.ByKey, After: &place})
	}
	return ranges, err
}

// ListUpTo reads one page of no more than most ids from the index, and moves the cursor past them.
func (t *Target) ListUpTo(ctx context.Context, filter model.Filter, cursor *model.ListCursor, most int) ([]string, error) {
	return retry.Value(ctx, t.log, "list the index", func() ([]string, error) {
		ids, next, err := t.cluster.List(ctx, t.Index, filter, *cursor, min(most, t.pageSize))
		if err == nil {
			*cursor = next
		}
		return ids, err
	})
}

// TakeCensus makes one attempt to count the index's documents, in ranges of a page or more.
func (t *Target) TakeCensus(ctx context.Context) (model.Census, error) {
	return t.cluster.TakeCensus(ctx, t.Index, t.pageSize)
}

// RefreshUpTo refreshes the index, and returns a sequence number below which listings then show every write.
func (t *Target) RefreshUpTo(ctx context.Context) (int64, error) {
	next, err := t.cluster.NextSequence(ctx, t.Index)
	if err != nil && ctx.Err() == nil {
		t.log.Info("the search for late writes will list more documents", "cause", err)
	}
	return next, retry.Do(ctx, t.log, "refresh the index", func() error { return t.cluster.Refresh(ctx, []string{t.Index}) })
}

// EachListed visits the ids after cursor that match filter in the index, a page at a time.
func (t *Target) EachListed(ctx context.Context, filter model.Filter, cursor *model.ListCursor, visit func([]string) error) error {
	for !cursor.Done {
		ids, err := t.ListUpTo(ctx, filter, cursor, t.pageSize)
		if err != nil {
			return err
		}
		if err := visit(ids); err != nil {
			return err
		}
	}
	return nil
}

// Resolve returns up to limit ids that a lookup touches: in key order after a cursor, or without one in any order.
func (t *Target) Resolve(ctx context.Context, lookup model.Lookup, cursor *watermark.Cursor, limit int) ([]string, error) {
	return retried(ctx, t, "find the documents that a change touches", nil, func() ([]string, error) {
		return t.Plan.Resolve(ctx, lookup, cursor, limit)
	})
}

// EachTouched visits the ids after cursor that lookup touches, a page at a time.
// The cursor is at the end of the page being visited, or before it.
func (t *Target) EachTouched(ctx context.Context, lookup model.Lookup, cursor *watermark.Cursor, visit func([]string) error) error {
	cursor.Phase = watermark.ByKey
	for {
		ids, err := t.Resolve(ctx, lookup, cursor, lookupPageSize)
		if errors.Is(err, model.ErrBatchTooLarge) && len(lookup.Values) > 1 {
			// Each half has a cursor of its own, which says nothing of the other.
			first, second := Halve(lookup)
			if err := t.EachTouched(ctx, first, new(*cursor), visit); err != nil {
				return err
			}
			return t.EachTouched(ctx, second, new(*cursor), visit)
		}
		if err != nil {
			return err
		}
		for chunk := range slices.Chunk(ids, t.pageSize) {
			cursor.After = &watermark.Row{Key: chunk[len(chunk)-1]}
			if err := visit(chunk); err != nil {
				return err
			}
		}
		if len(ids) < lookupPageSize {
			return nil
		}
	}
}

// Untraceable says why logged changes cannot be traced to their documents.
type Untraceable string

func (u Untraceable) Error() string { return string(u) }

// EachStale visits all the ids that a stretch of the log touches, a page at a time,
// or returns an Untraceable. An id may come more than once.
func (t *Target) EachStale(ctx context.Context, stale model.Stale, visit func([]string) error) error {
	if stale.ReconcileReason != "" {
		return Untraceable(stale.ReconcileReason)
	}
	for ids := range slices.Chunk(stale.IDs, t.pageSize) {
		if err := visit(ids); err != nil {
			return err
		}
	}
	for _, lookup := range SplitLookups(stale.Lookups) {
		if err := t.EachTouched(ctx, lookup, &watermark.Cursor{}, visit); model.IsError[*model.RowError](err) {
			return Untraceable("a lookup failed: " + err.Error())
		} else if err != nil {
			return err
		}
	}
	for _, keySearch := range stale.KeySearch {
		if err := t.EachListed(ctx, model.Filter{KeySearch: &keySearch}, &model.ListCursor{}, visit); errors.Is(err, model.ErrNotSearchable) {
			return Untraceable("a foreign key cascaded, and " + err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Halve splits a lookup's values in two.
func Halve(l model.Lookup) (first, second model.Lookup) {
	half := len(l.Values) / 2
	return l.With(l.Values[:half:half]), l.With(l.Values[half:])
}

// SplitLookups cuts lookups to the size of one query.
func SplitLookups(lookups []model.Lookup) (parts []model.Lookup) {
	for _, lookup := range lookups {
		for values := range slices.Chunk(lookup.Values, state.MaxLookupValues) {
			parts = append(parts, lookup.With(values))
		}
	}
	return parts
}
