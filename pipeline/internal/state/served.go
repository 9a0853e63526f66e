package state

import "github.com/tidemark/tidemark/internal/model"

// Served returns the indexes whose users jobs give way to: those that are complete and have their alias.
func (s *State) Served() (indexes []string) {
	for _, g := range s.doc.Generations {
		if g.Role == model.Live && g.Filled && Halted(g) == "" {
			indexes = append(indexes, g.Index())
		}
	}
	return indexes
}
