package shard

import "github.com/tidemark/tidemark/internal/model"

// Columns implements model.Plan. A column that one shard shows may be shown by all of its source.
func (p *Plan) Columns() (all model.ColumnSets) {
	for _, s := range p.readable {
		for _, set := range s.plan.Columns() {
			set.Source = s.Source
			all = all.Union(model.ColumnSets{set})
		}
	}
	return all
}
