package model

import (
	"fmt"
	"maps"
	"slices"
)

// MapSQL returns the definition with change applied to each text that is SQL. key names the text's place.
func (d Definition) MapSQL(change func(key, sql string) string) Definition {
	return d.mapSQL("", func(key, sql string) string {
		if sql == "" {
			return ""
		}
		return change(key, sql)
	})
}

func (d Definition) mapSQL(prefix string, change func(key, sql string) string) Definition {
	d.Select, d.Selection = change(prefix+"select", d.Select), d.Selection.mapSelectionSQL(prefix, change)
	d.Sources = slices.Clone(d.Sources)
	for i, source := range d.Sources {
		d.Sources[i] = source.mapSQL(fmt.Sprintf("sources[%d].", i), change)
	}
	return d
}

func (s Selection) mapSelectionSQL(prefix string, change func(key, sql string) string) Selection {
	s.Where, s.Computed, s.Include = change(prefix+"where", s.Where), mapComputedSQL(s.Computed, prefix, change), maps.Clone(s.Include)
	for name, i := range s.Include {
		own := prefix + "include." + name + "."
		i.Selection = i.mapSelectionSQL(own, change)
		i.OrderBy, i.Key, i.Value = change(own+"order_by", i.OrderBy), change(own+"key", i.Key), change(own+"value", i.Value)
		if i.Through != nil {
			link := *i.Through
			link.Where, link.OrderBy = change(own+"through.where", link.Where), change(own+"through.order_by", link.OrderBy)
			link.Computed = mapComputedSQL(link.Computed, own+"through.", change)
			i.Through = &link
		}
		s.Include[name] = i
	}
	return s
}

func mapComputedSQL(all map[string]Computed, prefix string, change func(key, sql string) string) map[string]Computed {
	all = maps.Clone(all)
	for name, computed := range all {
		computed.SQL = change(prefix+"computed."+name, computed.SQL)
		all[name] = computed
	}
	return all
}
