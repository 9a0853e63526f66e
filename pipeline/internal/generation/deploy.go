package generation

import (
	"context"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// Apply lists an index, and creates it or changes it in place. A definition that takes a
// rebuild is left to one. It returns the job that gives the live generation its first load, if that is open.
func (m *Manager) Apply(ctx context.Context, r model.Request) (jobID string, err error) {
	if r.Definition == nil {
		return "", model.Misconfigured("", "an apply needs a definition")
	}
	indexes, err := m.Cluster.Describe(ctx, r.Alias)
	if err != nil {
		return "", err
	}
	if _, listed := m.listed[r.Alias]; !listed { // Prepare did that for the others
		m.align(r.Alias, indexes)
	}
	s := m.Lease.Snapshot()
	live, exists := s.Live(r.Alias)
	switch {
	case !exists:
		err = m.checkNew(ctx, r, s.CheckNameIsOurs(r.Alias, indexes))
	case state.HasAlias(indexes, live.Index()) && !changes.NeedRebuild(live.Definition, *r.Definition):
		err = m.amend(ctx, live, *r.Definition)
	}
	if err != nil {
		return "", err
	}
	m.Lease.With(func(s *state.State) {
		if !exists {
			s.AddLive(r.Alias, *r.Definition, "the index is new")
			live, _ = s.Live(r.Alias)
		}
		s.NoteListing(r.Alias, false)
		fill, _ := s.OpenFill(live.Index())
		jobID = fill.ID
	})
	return jobID, nil
}

func (m *Manager) checkNew(ctx context.Context, r model.Request, taken error) error {
	if taken != nil {
		return taken
	}
	if err := m.Source.CheckSchema(ctx); err != nil {
		return err
	}
	_, err := m.Source.Plan(ctx, r.Alias, *r.Definition)
	return err
}

func (m *Manager) amend(ctx context.Context, live model.Generation, next model.Definition) error {
	m.amending.Lock()
	defer m.amending.Unlock()
	next.KeptColumns, next.Bookkeeping = live.Definition.KeptColumns, live.Definition.Bookkeeping
	if err := m.Cluster.Amend(ctx, live, next); err != nil {
		return err
	}
	m.Lease.With(func(s *state.State) { s.NoteAmended(live.Index(), next) })
	return nil
}

// Drop retires an index, which the next term deletes.
func (m *Manager) Drop(ctx context.Context, r model.Request) error {
	_, configured := m.Indexes[r.Alias]
	if _, listed := m.listed[r.Alias]; configured && listed && !r.Force {
		return model.Mistake("", "the running leader (%s) still has %s in its configuration", m.Lease.Owner(), r.Alias).
			Fix("restart it with this one first")
	}
	indexes, err := m.Cluster.Describe(ctx, r.Alias)
	if err == nil {
		m.Lease.With(func(s *state.State) { s.Drop(r.Alias, indexes) })
	}
	return err
}
