package generation

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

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
		if err := m.Cluster.DeleteIndex(ctx, index); err != nil {
			return err
		}
		if err := m.Store.Failures(ctx, index, func(page []model.Failure) error { return m.Store.ClearFailures(ctx, page) }); err != nil {
			return err
		}
		m.Log.Info("retired index deleted", "index", index)
		m.Lease.With(func(s *state.State) { s.NoteDeleted(index) })
	}
	return nil
}
