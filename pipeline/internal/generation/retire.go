package generation

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// documentsSampled is how many documents tell who wrote an index that has no mark.
const documentsSampled = 100

// DeleteSuperseded retires the generations that lost their alias longer ago than keep.
// It deletes an index only in a term that never followed it, once every sink has
// reached that term: a late write would create the index again.
func (m *Manager) DeleteSuperseded(ctx context.Context, keep time.Duration, awaitSinks func(context.Context) error) error {
	var retired []string
	m.Lease.With(func(s *state.State) {
		s.RetireSuperseded(keep)
		retired = s.Retired()
	})
	if err := m.CheckFollowed(); err != nil || len(retired) == 0 {
		return err
	}
	if err := awaitSinks(ctx); err != nil {
		return err
	}
	if err := m.Lease.Save(ctx); err != nil {
		return err
	}
	for _, index := range retired {
		if err := m.deleteIfOurs(ctx, index); err != nil {
			return err
		}
		if err := m.Store.Failures(ctx, index, func(page []model.Failure) error { return m.Store.ClearFailures(ctx, page) }); err != nil {
			return err
		}
		m.Lease.With(func(s *state.State) { s.NoteDeleted(index) })
	}
	return nil
}

// deleteIfOurs leaves an index that someone else has since put under a retired generation's name.
func (m *Manager) deleteIfOurs(ctx context.Context, name string) error {
	alias := name[:max(0, strings.LastIndex(name, "-"))]
	indexes, err := m.Cluster.Describe(ctx, alias)
	if err != nil {
		return err
	}
	index, exists := state.FindIndex(indexes, name)
	if !exists {
		return nil
	}
	ours := index.Definition != nil
	if !ours && !index.Copy && !index.OtherPipeline {
		if ours, err = m.madeByLateWrites(ctx, name); err != nil {
			return err
		}
	}
	if !ours {
		m.Log.Warn("an index that this pipeline did not create has a retired generation's name; leaving it", "index", name)
		return nil
	}
	if err := m.Cluster.DeleteIndex(ctx, name); err != nil {
		return err
	}
	m.Log.Info("retired index deleted", "index", name)
	return nil
}

// madeByLateWrites judges an index without a mark. A write to a deleted generation creates one,
// whose documents have a leader's versions. Another writer's count from one, which is in no epoch.
func (m *Manager) madeByLateWrites(ctx context.Context, index string) (bool, error) {
	if err := m.Cluster.Refresh(ctx, []string{index}); err != nil {
		return false, err
	}
	var ids []string
	for cursor := (model.ListCursor{}); !cursor.Done && len(ids) < documentsSampled; {
		page, next, err := m.Cluster.List(ctx, index, model.Filter{}, cursor, documentsSampled)
		if err != nil {
			return false, err
		}
		ids, cursor = append(ids, page...), next
	}
	if len(ids) == 0 {
		return true, nil
	}
	documents, err := m.Cluster.Fetch(ctx, index, ids, model.FetchOptions{})
	return !slices.ContainsFunc(documents, func(d model.Stored) bool { return d.Body != nil && d.Version.Epoch() == 0 }), err
}
