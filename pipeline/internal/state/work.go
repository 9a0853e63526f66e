package state

import (
	"maps"

	"github.com/tidemark/tidemark/internal/model"
)

// maxCountedTables bounds a generation's counts, however often its tables get other names.
const maxCountedTables = 200

// AddWork adds to the counts of the generations, which are named by their indexes.
func (s *State) AddWork(byIndex map[string]model.Work) {
	for index, more := range byIndex {
		g := s.generation(index)
		if g == nil {
			continue
		}
		sum := model.Work{}
		if g.Work != nil && len(*g.Work) < maxCountedTables {
			maps.Copy(sum, *g.Work)
		}
		for table, work := range more {
			sum.Add(table, work)
		}
		g.Work = &sum
	}
}
