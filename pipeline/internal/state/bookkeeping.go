package state

import "github.com/tidemark/tidemark/internal/model"

// NoteBookkeeping records whether a generation's index has the bookkeeping field.
func (s *State) NoteBookkeeping(index string, kept model.Bookkeeping) {
	s.changeGeneration(index, func(g *model.Generation) { g.Definition.Bookkeeping = kept })
}
