// Package schema describes MySQL tables, and encodes their keys.
package schema

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Name is a table's full name.
type Name struct{ Database, Table string }

func (n Name) String() string { return strings.TrimPrefix(n.Database+"."+n.Table, ".") }

// SQL returns the quoted name.
func (n Name) SQL() string { return conn.Identifier(n.Database) + "." + conn.Identifier(n.Table) }

// Folded returns the name as a server that ignores case compares it.
func (n Name) Folded() Name { return Name{strings.ToLower(n.Database), strings.ToLower(n.Table)} }

// Table is a table as it was when it was loaded.
type Table struct {
	Name Name
	// Missing is why the table could not be loaded. It then has no columns.
	Missing *Absence
	// View is set, and Missing too, if it is a view.
	View *View
	// Columns are those that the user may read. Layout is all of them, in the order of row images.
	Columns []*Column
	Layout  Key
	// Key names a row, and KeyIndex is the index on it: the primary key, or the
	// unique key that the server uses as one. DeniedKey takes Key's place if it cannot be read.
	Key, DeniedKey Key
	KeyIndex       string
	Indexes        []Index
	ForeignKeys    []ForeignKey
	// Engine is in upper case.
	Engine string
	// Transactional tables have row locks, and commits that become visible late.
	Transactional bool
	// HiddenColumns is whether an index or system versioning adds columns that only the binlog shows.
	HiddenColumns bool
	// Versioned is set if MariaDB keeps the table's history. A delete then only sets the row's end.
	Versioned bool
	Estimate  int64

	definition string
	// twin is set if it shares the columns of another table.
	twin bool
}

// Index is a B-tree index that queries can use.
type Index struct {
	Name   string
	Unique bool
	// Columns ends before the first part that is an expression.
	Columns []*Column
	// Ordered is whether every part is a whole column, ascending.
	Ordered bool
}

// Action is what a foreign key does to the rows that refer to a changed one.
type Action int

// The actions.
const (
	Nothing Action = iota
	Cascade
	SetNull
)

// ForeignKey makes Columns refer to Referenced, which are Parent's.
type ForeignKey struct {
	Name               string
	Columns            Key
	Parent             Name
	Referenced         []string
	OnDelete, OnUpdate Action
}

// HasPrimaryKey reports whether Key was declared as the primary key.
func (t *Table) HasPrimaryKey() bool { return t.KeyIndex == primary }

// RowEnd returns the column that holds the end of a Versioned row, or nil if it is hidden.
func (t *Table) RowEnd() *Column {
	for name, declaration := range t.declarations() {
		if declaration.after(" GENERATED ALWAYS AS ROW END") != nil && strings.HasPrefix(name, "`") {
			return named(t.Layout, unquote(name)[0])
		}
	}
	return nil
}

// Mergeable reports whether a MERGE table can hold the table.
func (t *Table) Mergeable() bool { return t.Engine == "MYISAM" }

// Partitioning returns the part of the definition that puts rows in partitions, or "".
func (t *Table) Partitioning() string {
	at := partitionClause.FindStringIndex(t.definition)
	if at == nil {
		return ""
	}
	return t.definition[at[0]:]
}

var partitionClause = regexp.MustCompile(`\n(/\*!\d+)? ?PARTITION BY `)

// Column returns the named column, or nil if there is none that the user may read.
func (t *Table) Column(name string) *Column { return named(t.Columns, name) }

func named(columns []*Column, name string) *Column {
	return lists.First(columns, func(c *Column) bool { return strings.EqualFold(c.Name, name) })
}

// Lookup returns the named columns, readable or not, or nil unless the table has them all.
func (t *Table) Lookup(names []string) Key {
	key := make(Key, len(names))
	for i, name := range names {
		key[i] = named(t.Layout, name)
		if key[i] == nil {
			return nil
		}
	}
	return key
}

// Unique reports whether at most one row can have given values in columns.
func (t *Table) Unique(columns Key) bool {
	return slices.ContainsFunc(t.Indexes, func(index Index) bool { return index.makesUnique(columns) })
}

func (index Index) makesUnique(columns Key) bool {
	return index.Unique && !slices.ContainsFunc(index.Columns, func(c *Column) bool { return !slices.Contains(columns, c) })
}

// Indexed reports whether some index starts with one of columns.
func (t *Table) Indexed(columns Key) bool {
	return slices.ContainsFunc(t.Indexes, func(index Index) bool { return slices.Contains(columns, index.Columns[0]) })
}

// OrderedBy returns an index that is in (column, Key) order, or "".
func (t *Table) OrderedBy(column *Column) string {
	rest := slices.DeleteFunc(slices.Clone(t.Key), func(c *Column) bool { return c == column })
	for _, index := range t.Indexes {
		if !index.Ordered || index.Columns[0] != column {
			continue
		}
		// InnoDB ends every index with Key.
		named := index.Columns[1:]
		if n := min(len(named), len(rest)); slices.Equal(named[:n], rest[:n]) && (t.Transactional || n == len(rest)) {
			return index.Name
		}
	}
	return ""
}

// Absence is why a table could not be loaded, and what to do about it.
type Absence struct {
	Cause, Fix string
	// Denied is set if the user may not know whether there is such a table.
	Denied bool
}

// UniqueIndex returns a unique index of exactly these whole columns, or "".
func (t *Table) UniqueIndex(columns Key) string {
	return lists.First(t.Indexes, func(index Index) bool { return len(index.Columns) == len(columns) && index.makesUnique(columns) }).Name
}

// UniqueIndexAmong returns a unique index of some of these whole columns, or "".
func (t *Table) UniqueIndexAmong(columns Key) string {
	return lists.First(t.Indexes, func(index Index) bool { return index.makesUnique(columns) }).Name
}

// WithSources adds columns to set, and at least the columns that they are generated from.
func (t *Table) WithSources(set Key, columns ...*Column) Key {
	for _, c := range columns {
		if !slices.Contains(set, c) {
			set = t.WithSources(append(set, c), t.GeneratedFrom(c)...)
		}
	}
	return set
}

// GeneratedFrom returns at least the columns that c is generated from.
func (t *Table) GeneratedFrom(c *Column) Key {
	return lists.Filter(t.Layout, func(other *Column) bool {
		name := conn.Identifier(other.Name)
		// MySQL garbles a name beyond ASCII in Generation.
		return strings.Contains(strings.ToLower(c.Generation), strings.ToLower(name)) || c.Zoned() && strings.Contains(c.Of(""), name)
	})
}
