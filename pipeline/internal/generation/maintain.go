package generation

import (
	"context"
	"errors"
	"log/slog"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// maintain corrects what can be corrected in place, and records what takes a rebuild.
func (m *Manager) maintain(ctx context.Context, g model.Generation, plan model.Plan) error {
	if err := m.correctSettings(ctx, g); err != nil {
		return err
	}
	fit, err := m.Cluster.Fit(ctx, g, plan.Fields())
	if err != nil {
		return err
	}
	m.Lease.With(func(s *state.State) {
		s.NoteRebuildReason(g.Index(), fit.RebuildReason)
		s.NoteOutgrown(g.Index(), fit.Outgrown)
	})
	if g.Role != model.Live {
		return nil
	}
	if fit.RebuildReason != "" && fit.Outgrown == "" {
		m.Notices.Announce(ctx, slog.LevelWarn, model.Finding{
			Severity: model.Warning, Subject: "indexes." + g.Alias,
			Seen: "a rebuild is due: in " + g.Index() + ", " + fit.RebuildReason, Fix: "run `tidemark rebuild " + g.Alias + "`",
		})
	}
	return m.Cluster.FixAliases(ctx, g)
}

// maintainAliases follows the planning of every generation.
func (m *Manager) maintainAliases(ctx context.Context) error {
	for _, alias := range m.Aliases() {
		indexes, err := m.Cluster.Describe(ctx, alias)
		if err != nil {
			return err
		}
		m.storeDefinitions(ctx, alias, indexes)
		m.rebuildIfOutgrown(alias, indexes)
	}
	return ctx.Err()
}

// storeDefinitions brings the definition and the databases in each index's mark up to date, since the mark is all that
// is left if the state is lost. An index that refuses is tried again in the next term.
func (m *Manager) storeDefinitions(ctx context.Context, alias string, indexes []model.IndexInfo) {
	s := m.Lease.Snapshot()
	for _, index := range indexes {
		number, numbered := state.GenerationNumber(alias, index.Name)
		if !numbered || index.Definition == nil {
			continue
		}
		g, known := s.Generation(index.Name)
		if !known {
			g = model.Generation{Alias: alias, Number: number, Definition: *index.Definition, Identity: index.Identity}
		}
		err := m.Cluster.StoreDefinition(ctx, g)
		if err == nil && known && !index.Databases.Equal(s.Databases()) {
			err = m.Cluster.StoreDatabases(ctx, g, s.Databases())
		}
		if err != nil && ctx.Err() == nil {
			m.Notices.warn(err.Error(), alias)
		}
	}
}

// rebuildIfOutgrown starts a rebuild if the live mapping no longer holds its columns' values.
// The next term creates the new generation.
func (m *Manager) rebuildIfOutgrown(alias string, indexes []model.IndexInfo) {
	m.Lease.With(func(s *state.State) {
		if !s.NeedsRebuild(alias) {
			return
		}
		s.NoteRebuildTried(alias)
		if s.CheckNameIsOurs(alias, indexes) == nil {
			s.RebuildOutgrown(alias)
		}
	})
}

// CorrectSettings undoes the settings of the followed indexes that can lose documents,
// and takes their aliases off generations that have come back.
func (m *Manager) CorrectSettings(ctx context.Context) error {
	m.amending.Lock()
	defer m.amending.Unlock()
	generations := m.Lease.Snapshot().Generations()
	live := lists.Filter(generations, func(g model.Generation) bool { return g.Role == model.Live && !g.Unlisted })
	if err := m.Cluster.FixAliases(ctx, live...); err != nil {
		return err
	}
	return m.correctSettings(ctx, lists.Filter(generations, func(g model.Generation) bool { return m.targets.Find(g.Index()) != nil })...)
}

func (m *Manager) correctSettings(ctx context.Context, generations ...model.Generation) error {
	lossy, err := m.Cluster.FixSettings(ctx, generations...)
	if len(lossy) == 0 {
		return err
	}
	m.Lease.With(func(s *state.State) {
		for _, index := range lossy {
			s.RequestReconcile(index, "the index acknowledged writes before they were durable")
		}
	})
	return errors.Join(err, m.Lease.Save(ctx))
}
