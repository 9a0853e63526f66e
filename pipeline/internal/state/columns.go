package state

import "github.com/tidemark/tidemark/internal/model"

// NoteColumns records the columns that a generation keeps.
func (s *State) NoteColumns(index string, kept model.ColumnSets) {
	s.changeGeneration(index, func(g *model.Generation) { g.Definition.KeptColumns = kept })
}

// followRenames lets every generation keep its columns under their new names.
func (s *State) followRenames(renames []model.Rename) {
	for _, rename := range renames {
		for i := range s.doc.Generations {
			d := &s.doc.Generations[i].Definition
			d.KeptColumns = d.KeptColumns.Renamed(rename)
		}
	}
}
