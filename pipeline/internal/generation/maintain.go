package generation

import (
	"context"
	"log/slog"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// maintain corrects what can be corrected in place, and records what takes a rebuild.
func (m *Manager) maintain(ctx context.Context, g model.Generation, plan model.Plan) error {
	cluster, ok := m.Cluster.(model.Maintainer)
	if !ok {
		return nil
	}
	if err := m.correctSettings(ctx, cluster, g); err != nil {
		return err
	}
	reason, err := cluster.RebuildReason(ctx, g, plan.Fields())
	if err != nil {
		return err
	}
	if m.Lease.With(func(s *state.State) { s.NoteRebuildReason(g.Index(), reason) }); g.Role != model.Live {
		return nil
	}
	if reason != "" {
		m.Notices.Announce(ctx, slog.LevelWarn, model.Finding{
			Severity: model.Warning, Subject: "indexes." + g.Alias,
			Seen: "a rebuild is due: in " + g.Index() + ", " + reason, Fix: "run `tidemark rebuild " + g.Alias + "`",
		})
	}
	return cluster.MendAliases(ctx, g)
}

// CorrectSettings undoes the settings of the followed indexes that can lose documents.
func (m *Manager) CorrectSettings(ctx context.Context) error {
	cluster, ok := m.Cluster.(model.Maintainer)
	if !ok {
		return nil
	}
	m.amending.Lock()
	defer m.amending.Unlock()
	for _, g := range m.Lease.Snapshot().Generations() {
		if m.targets.Find(g.Index()) == nil {
			continue
		}
		if err := m.correctSettings(ctx, cluster, g); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) correctSettings(ctx context.Context, cluster model.Maintainer, g model.Generation) error {
	lossy, err := cluster.MendSettings(ctx, g)
	if err != nil || !lossy {
		return err
	}
	m.Lease.With(func(s *state.State) {
		s.RequestReconcile(g.Index(), "the index acknowledged writes before they were durable")
	})
	return m.Lease.Save(ctx)
}
