package flow

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

// CheckLateWrites deletes the documents that a late write has brought back, while nobody waits.
func (b *Barrier) CheckLateWrites(ctx context.Context) error {
	began, reported := time.Now(), b.Lease.Snapshot().LateWrites()
	if len(reported) == 0 {
		return nil
	}
	if err := b.deleteRevived(ctx, reported); err != nil {
		return err
	}
	b.Lease.With(func(s *state.State) { s.PruneLateWrites(reported, began) })
	// Resting keeps a long list from becoming a load on MySQL.
	return async.Sleep(ctx, min(10*time.Since(began), 30*time.Second))
}

// undoLateWrites follows a Flush. It returns once no late write that landed
// before the call shows a deleted document in the indexes.
func (b *Barrier) undoLateWrites(ctx context.Context, indexes []string) error {
	// The inbox is read first, because a report leaves it only once the state has it.
	requests, err := b.Inbox.Requests(ctx)
	if err != nil {
		return err
	}
	reported := b.Lease.Snapshot().LateWrites()
	for _, request := range requests {
		reported = append(reported, request.LateWrites...)
	}
	reported = slices.DeleteFunc(reported, func(w model.LateWrites) bool { return !slices.Contains(indexes, w.Index) })
	if len(reported) == 0 {
		return nil
	}
	if err := b.deleteRevived(ctx, reported); err != nil {
		return err
	}
	searched := make([]int64, len(reported))
	for i, w := range reported {
		if searched[i], err = b.deleteUnnamed(ctx, w); err != nil {
			return err
		}
	}
	if err := b.Flush(ctx, indexes...); err != nil {
		return err
	}
	b.Lease.With(func(s *state.State) {
		for i, w := range reported {
			s.NoteSearchedUpTo(w, searched[i])
		}
	})
	return nil
}

// deleteRevived has the lanes read again each reported document that the index has and MySQL lacks, or has twice.
func (b *Barrier) deleteRevived(ctx context.Context, reported []model.LateWrites) error {
	// Or deletes that wait in Kafka would be sent again and again.
	if err := b.Lanes.outlet.AwaitSinks(ctx); err != nil {
		return err
	}
	for _, w := range reported {
		t := b.Targets.Find(w.Index)
		if t == nil || !t.Following.Load() {
			continue
		}
		for ids := range slices.Chunk(slices.Clone(w.IDs), b.PageSize) {
			if err := b.deleteRevivedAmong(ctx, t, ids, anyVersion); err != nil {
				return err
			}
		}
	}
	return nil
}

func anyVersion(watermark.Version) bool { return true }

// deleteUnnamed does the same for what was written since the last search, in an earlier epoch. It returns
// the sequence number up to which it has searched. That takes a refresh, so only a barrier does it.
func (b *Barrier) deleteUnnamed(ctx context.Context, w model.LateWrites) (searched int64, err error) {
	t := b.Targets.Find(w.Index)
	// While the tables are in doubt, this could make the deletes that the guard against mass deletes holds back.
	if w.Unnamed.Before == 0 || t == nil || !t.Following.Load() || b.Lease.Snapshot().RowsInDoubt(w.Index) {
		return 0, nil
	}
	if searched, err = t.RefreshUpTo(ctx); err != nil {
		return 0, err
	}
	if len(t.Plan.Gaps().Down) > 0 { // its ids are left for the next search
		searched = 0
	}
	late := func(version watermark.Version) bool { return version.Epoch() < w.Unnamed.Before }
	since := model.Filter{Unneeded: []model.SequenceRange{{To: w.Unnamed.Sequence}}}
	return searched, t.EachListed(ctx, since, &model.ListCursor{}, func(ids []string) error { return b.deleteRevivedAmong(ctx, t, ids, late) })
}

func (b *Barrier) deleteRevivedAmong(ctx context.Context, t *target.Target, ids []string, late func(watermark.Version) bool) error {
	if ids = slices.DeleteFunc(ids, t.Plan.MayBeDown); len(ids) == 0 {
		return nil
	}
	revived, err := retry.Value(ctx, b.Log, "look for deleted documents that came back", func() ([]string, error) {
		return b.revivedAmong(ctx, t, ids, late)
	})
	if err != nil {
		return err
	}
	published := make(chan struct{})
	b.Lanes.AddPage(t, model.Page{IDs: revived}, false, func() { close(published) })
	return async.Await(ctx, published)
}

func (b *Barrier) revivedAmong(ctx context.Context, t *target.Target, ids []string, late func(watermark.Version) bool) (revived []string, err error) {
	absent, err := t.Plan.Absent(ctx, ids)
	if model.IsError[*model.RowError](err) || errors.Is(err, model.ErrBatchTooLarge) {
		return ids, nil // the lanes find the row at fault, or a size that fits
	}
	if err != nil {
		return nil, err
	}
	if !t.Routed() {
		ids = absent
	}
	stored, err := t.FetchVersions(ctx, ids)
	if err != nil {
		return nil, errors.Join(b.CheckAlias(ctx, t.Generation.Alias), err)
	}
	gone := make(map[string]bool, len(absent))
	for _, id := range absent {
		gone[id] = true
	}
	for i, document := range stored {
		if document.Body != nil && gone[ids[i]] && late(document.Version) || len(document.Strays) > 0 {
			revived = append(revived, ids[i])
		}
	}
	return revived, nil
}
