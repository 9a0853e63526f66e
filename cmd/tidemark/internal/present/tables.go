package present

import (
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// Tables is what the tables of an index, or of the many indexes of a pattern, cost.
type Tables struct {
	Index string      `json:"index"`
	Uses  []TableUse  `json:"uses"`
	Work  []TableWork `json:"work"`
}

// TableUse words a model.Dependency.
type TableUse struct {
	Table string `json:"table"`
	Path  string `json:"path"`
	Cost  string `json:"cost"`
}

// TableWork is the counts of one table.
type TableWork struct {
	Table string `json:"table"`
	model.TableWork
}

// TablesOf lists each use once for all the indexes of a pattern that has many, and sums their counts.
func TablesOf(status pipeline.Status) []Tables {
	sizes := map[string]int{}
	for _, index := range status.Indexes {
		sizes[index.Pattern]++
	}
	families := map[string][]pipeline.IndexStatus{}
	for _, name := range slices.Sorted(maps.Keys(status.Indexes)) {
		index := status.Indexes[name]
		if index.Pattern != "" && sizes[index.Pattern] > FewIndexes {
			name = index.Pattern
		}
		families[name] = append(families[name], index)
	}
	all := []Tables{}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		all = append(all, Tables{Index: name, Uses: usesOf(families[name]), Work: workOf(families[name])})
	}
	return all
}

func usesOf(family []pipeline.IndexStatus) []TableUse {
	uses, listed := []TableUse{}, map[TableUse]bool{}
	for _, index := range family {
		for _, d := range index.Tables {
			if use := (TableUse{Table: d.Table, Path: d.Route(), Cost: d.Cost()}); !listed[use] {
				uses, listed[use] = append(uses, use), true
			}
		}
	}
	return uses
}

func workOf(family []pipeline.IndexStatus) []TableWork {
	sums := model.Work{}
	for _, index := range family {
		if index.Work == nil {
			continue
		}
		for table, work := range *index.Work {
			sums.Add(table, work)
		}
	}
	all := []TableWork{}
	for _, table := range slices.Sorted(maps.Keys(sums)) {
		all = append(all, TableWork{table, sums[table]})
	}
	return all
}
