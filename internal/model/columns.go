package model

import (
	"slices"
	"strings"
	"unicode"
)

// EveryColumn, as the only entry of a selection's Columns, also takes the columns that are added later.
const EveryColumn = "*"

// TakesEveryColumn reports whether the selection takes the columns that are added later.
func (s Selection) TakesEveryColumn() bool { return slices.Equal(s.Columns, []string{EveryColumn}) }

// ColumnSet names the columns that documents show of a table whose selection lists none.
type ColumnSet struct {
	// Source counts a definition's sources from 1, or is zero if it has none.
	Source int `json:"source,omitempty"`
	// Include is the dotted path of an include, or empty for the root.
	Include string `json:"include,omitempty"`
	// Tables are those that the columns come from: DATABASE.TABLE, or the TableFamily of a shard.
	Tables []string `json:"tables"`
	Names  []string `json:"names"`
	// Every is set by a plan whose selection has EveryColumn.
	Every bool `json:"-"`
}

// Has compares names as MySQL does, without regard to case.
func (c ColumnSet) Has(name string) bool { return hasName(c.Names, name) }

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// TableFamily is one name for the like tables of shards, so that what is stored does not grow with them.
func TableFamily(table string) string { return "*." + WithoutDigits(table) }

// WithoutDigits gives numbered tables one name.
func WithoutDigits(table string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, table)
}

// ColumnSets has a ColumnSet for each such table of a definition. It is shared between
// copies, so its methods return a new one.
type ColumnSets []ColumnSet

// Find returns the set of one table of the definition.
func (sets ColumnSets) Find(source int, include string) (ColumnSet, bool) {
	if at := sets.index(source, include); at >= 0 {
		return sets[at], true
	}
	return ColumnSet{}, false
}

func (sets ColumnSets) index(source int, include string) int {
	return slices.IndexFunc(sets, func(c ColumnSet) bool { return c.Source == source && c.Include == include })
}

// Union returns the tables and columns of both.
func (sets ColumnSets) Union(more ColumnSets) ColumnSets {
	sets = slices.Clone(sets)
	for _, c := range more {
		if at := sets.index(c.Source, c.Include); at < 0 {
			sets = append(sets, c)
		} else {
			sets[at].Tables, sets[at].Names = withNames(sets[at].Tables, c.Tables...), withNames(sets[at].Names, c.Names...)
		}
	}
	return sets
}

func withNames(names []string, more ...string) []string {
	for _, name := range more {
		if !hasName(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}

// Equal reports whether both have the same columns.
func (sets ColumnSets) Equal(other ColumnSets) bool {
	return slices.EqualFunc(sets, other, func(a, b ColumnSet) bool {
		return a.Source == b.Source && a.Include == b.Include && slices.Equal(a.Names, b.Names)
	})
}

// Renamed adds the new name of each of its columns that a statement renamed. The old name stays:
// other shards may still have it, and so does a table whose copy is being altered.
func (sets ColumnSets) Renamed(r Rename) ColumnSets {
	sets = slices.Clone(sets)
	for i, before := range sets {
		if !hasName(before.Tables, r.Database+"."+r.Table) && !hasName(before.Tables, TableFamily(r.Table)) {
			continue
		}
		for _, column := range r.Columns {
			if before.Has(column.From) {
				sets[i].Names = withNames(sets[i].Names, column.To)
			}
		}
	}
	return sets
}

// Lacking returns the dotted paths of the columns that a plan would show and sets leaves out.
func (sets ColumnSets) Lacking(planned ColumnSets) (paths []string) {
	for _, c := range planned {
		kept, known := sets.Find(c.Source, c.Include)
		for _, name := range c.Names {
			if known && !c.Every && !kept.Has(name) {
				paths = withNames(paths, strings.TrimPrefix(c.Include+"."+name, "."))
			}
		}
	}
	return paths
}

// ofSource returns the sets of one source, as those of a definition without sources.
func (sets ColumnSets) ofSource(source int) (own ColumnSets) {
	for _, c := range sets {
		if c.Source == source {
			c.Source = 0
			own = append(own, c)
		}
	}
	return own
}

// Rename is a logged statement that renamed columns of one table, all at once.
type Rename struct {
	// At is the statement's place in the binlog.
	At       string          `json:"at"`
	Database string          `json:"database"`
	Table    string          `json:"table"`
	Columns  []RenamedColumn `json:"columns"`
}

// RenamedColumn is a column's old and new name.
type RenamedColumn struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// RenamesSince returns the renames that p has passed and an earlier position has not, in order.
func (p Position) RenamesSince(earlier Position) (renames []Rename) {
	for _, r := range p.Renames {
		if !slices.ContainsFunc(earlier.Renames, func(known Rename) bool { return known.At == r.At }) {
			renames = append(renames, r)
		}
	}
	for name, own := range p.Servers {
		renames = append(renames, own.RenamesSince(earlier.Servers[name])...)
	}
	return renames
}
