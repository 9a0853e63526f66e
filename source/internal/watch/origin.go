package watch

import (
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// nameOrigins tells each effect of the watches which table's changes it is for.
func (g *Graph) nameOrigins() {
	for _, w := range g.watches {
		for _, e := range slices.Concat(w.Old, w.New) {
			e.Origin = g.originOf(w.Table, e)
		}
	}
}

func (g *Graph) originOf(table *schema.Table, e *Effect) model.Origin {
	if slices.Equal(e.Columns, g.IDs.Key) {
		return model.Origin{Table: table.Name.String(), Sparing: model.SpareRecent}
	}
	return model.Origin{Table: table.Name.String(), Sparing: model.SpareAny}
}

// Tables names the tables whose changes are followed, each once. Like shards have theirs in the same order.
func (g *Graph) Tables() (names []string) {
	add := func(table *schema.Table) {
		if name := table.Name.String(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, u := range g.Uses {
		add(u.Table)
	}
	for _, w := range g.watches {
		add(w.Table)
	}
	return names
}
