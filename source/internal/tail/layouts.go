package tail

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Like tables of shards share one stored layout, so that a checkpoint does not grow with
// them. A table that joins a family later may be given a layout that it never had. Reading
// then finds that out, and its shard is compared in any case.

func familyOf(shard plan.Shard, table schema.Name) string {
	if shard.Family == "" {
		return ""
	}
	// The longest goes first, since one value may hold another.
	values := slices.SortedFunc(maps.Values(shard.Variables), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	name := table.Table
	for _, value := range values {
		name = strings.ReplaceAll(name, value, "")
	}
	return shard.Family + " " + model.WithoutDigits(name)
}

// storedLayout returns nil if it is not known.
func (t *table) storedLayout(layouts map[string][]string) []string {
	if own, listed := layouts[t.Name.SQL()]; listed {
		return own
	}
	return layouts[t.family]
}

// layoutsOf gives each family its commonest layout, and an entry to each table that has another, or none that is known.
func layoutsOf(tables map[schema.Name]*table) map[string][]string {
	type variant struct{ family, layout string }
	layouts, counts, most := map[string][]string{}, map[variant]int{}, map[string]int{}
	for _, t := range tables {
		if t.family == "" || !t.known {
			continue
		}
		v := variant{t.family, strings.Join(t.layout, "\x00")}
		counts[v]++
		if counts[v] > most[t.family] {
			most[t.family], layouts[t.family] = counts[v], t.layout
		}
	}
	for _, t := range tables {
		var own []string
		if t.known {
			own = t.layout
		}
		if !slices.Equal(own, layouts[t.family]) {
			layouts[t.Name.SQL()] = own
		}
	}
	return layouts
}
