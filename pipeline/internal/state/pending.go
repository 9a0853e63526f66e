package state

import "github.com/tidemark/tidemark/internal/model"

// NotePendingVectors records how many of an index's documents wait for a vector.
func (s *State) NotePendingVectors(index string, pending model.PendingVectors) {
	s.changeGeneration(index, func(g *model.Generation) { g.Pending = pending })
}
