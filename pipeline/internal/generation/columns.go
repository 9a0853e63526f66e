package generation

import (
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// keepColumns records the columns that a plan shows. A generation that has none recorded,
// being new or from an earlier release, thus keeps those that its tables have now.
func (m *Manager) keepColumns(g *model.Generation, plan model.Plan) {
	g.Definition.KeptColumns = g.Definition.KeptColumns.Union(plan.Columns())
	m.columns[g.Index()] = g.Definition.KeptColumns
	m.Lease.With(func(s *state.State) { s.NoteColumns(g.Index(), g.Definition.KeptColumns) })
}

// checkColumns returns ErrReplan if the checkpoint has passed the rename of a column that a generation keeps.
func (m *Manager) checkColumns(now *state.State) error {
	for _, g := range now.Generations() {
		if planned, known := m.columns[g.Index()]; known && !planned.Equal(g.Definition.KeptColumns) {
			return model.Replan("a column of %s was renamed", g.Index())
		}
	}
	return nil
}
