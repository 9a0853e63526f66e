package shard

import (
	"cmp"

	"github.com/tidemark/tidemark/internal/model"
)

// tableNames gives a shard's tables the names of their counterparts in the first shard of its source,
// as Dependencies does. So the counts of a thousand shards are those of one table.
type tableNames map[string]string

func (p *Plan) tableNames() map[*shard]tableNames {
	all, firsts := map[*shard]tableNames{}, map[int][]string{}
	for _, s := range p.readable {
		own := s.plan.Tables()
		first, found := firsts[s.Source]
		if !found {
			firsts[s.Source] = own
			continue
		}
		all[s] = tableNames{}
		for i, name := range own {
			all[s][name] = first[min(i, len(first)-1)]
		}
	}
	return all
}

func (n tableNames) of(table string) string { return cmp.Or(n[table], table) }

func (n tableNames) rename(stale *model.Stale) {
	if n == nil {
		return
	}
	for i := range stale.Origins {
		stale.Origins[i].Table = n.of(stale.Origins[i].Table)
	}
	for i := range stale.Lookups {
		stale.Lookups[i].Table = n.of(stale.Lookups[i].Table)
	}
	for i := range stale.KeySearch {
		stale.KeySearch[i].Table = n.of(stale.KeySearch[i].Table)
	}
	stale.ReconcileTrigger.Table = n.of(stale.ReconcileTrigger.Table)
	if len(stale.Work) == 0 {
		return
	}
	work := model.Work{}
	for table, counts := range stale.Work {
		work.Add(n.of(table), counts)
	}
	stale.Work = work
}
