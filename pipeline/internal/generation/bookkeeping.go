package generation

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// plan binds a generation's definition. For one whose index is still to be created, it also
// settles whether that gets the bookkeeping field.
func (m *Manager) plan(ctx context.Context, g *model.Generation) (model.Plan, error) {
	if g.Identity != "" {
		return m.Source.Plan(ctx, g.Alias, g.Definition)
	}
	indexes, err := m.Cluster.Describe(ctx, g.Alias)
	if err != nil {
		return nil, err
	}
	definition := g.Definition.ForNewIndex()
	// An earlier term may have created the index, and ended before it stored that.
	if index, _ := state.FindIndex(indexes, g.Index()); index.Definition != nil {
		definition.Bookkeeping = index.Definition.Bookkeeping
	}
	plan, err := m.Source.Plan(ctx, g.Alias, definition)
	if err == nil && definition.Bookkeeping == model.BookkeepingIfNeeded {
		definition.Bookkeeping = model.BookkeepingOf(plan.Fields())
		// If one shard needs the field, all must write for an index that has it.
		if definition.Bookkeeping == model.BookkeepingKept {
			plan, err = m.Source.Plan(ctx, g.Alias, definition)
		}
	}
	if err != nil {
		return nil, err
	}
	g.Definition.Bookkeeping = definition.Bookkeeping
	m.Lease.With(func(s *state.State) { s.NoteBookkeeping(g.Index(), g.Definition.Bookkeeping) })
	return plan, nil
}
