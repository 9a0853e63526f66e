package translate

import (
	"maps"
	"reflect"
	"slices"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// merge makes one index of all that wrote to one name. Tables that were read alike become shards, and the rest sources.
func merge(all []*Index) *Index {
	var sources []*Index
	for _, x := range all {
		if at := slices.IndexFunc(sources, x.readsLike); at >= 0 {
			sources[at].tables = slices.Concat(sources[at].entries(), x.entries())
		} else {
			sources = append(sources, x)
		}
	}
	if len(sources) == 1 {
		return sources[0]
	}
	first := sources[0]
	merged := &Index{Index: migrate.Index{Name: first.Name}, sources: sources, mapped: map[string]fieldMapping{}}
	merged.definition.IngestPipeline = first.Pipeline
	for _, x := range sources {
		if x.Pipeline != first.Pipeline {
			merged.Obstacles.Add("its sources went through different ingest pipelines, and an index has one")
		}
		for _, obstacle := range x.Obstacles {
			merged.Obstacles.Add("%s", obstacle)
		}
		maps.Copy(merged.mapped, x.mapped)
	}
	return merged
}

// readsLike reports whether two tables differ only in their names.
func (x *Index) readsLike(other *Index) bool {
	a, b := x.definition, other.definition
	a.Table, b.Table = "", ""
	return x.Table != "" && other.Table != "" && x.Carried() && other.Carried() && reflect.DeepEqual(a, b) &&
		slices.EqualFunc(x.columns, other.columns, func(f, g *field) bool { return f.column == g.column })
}

// entries names the index's tables as `tables` does.
func (x *Index) entries() []string {
	switch {
	case x.tables != nil:
		return x.tables
	case x.Database != "":
		return []string{x.Database + "." + x.Table}
	}
	return []string{x.Table}
}

func (x *Index) eachSource() []*Index {
	if x.sources == nil {
		return []*Index{x}
	}
	return x.sources
}

// defined returns the keys that build the index's documents, as a configuration has them.
func (x *Index) defined() model.Definition {
	d := x.definition
	if x.tables != nil {
		d.Table, d.Tables = "", x.tables
	}
	d.Sources = lists.Map(x.sources, (*Index).defined)
	return d
}
