package schema

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
)

const primary = "PRIMARY"

// indexPart is a row of SHOW INDEX.
type indexPart struct {
	// column is nil for an expression, and for a column that the server added.
	column                                     *Column
	index, method                              string
	unique, nullable, ascending, whole, usable bool
}

// loadIndexes sets the table's indexes and key. The server has said that the
// columns of outsideKey are not in the latter.
func (c *Catalog) loadIndexes(ctx context.Context, t *Table, outsideKey Key) error {
	indexes, err := c.showIndexes(ctx, t)
	if err != nil {
		return err
	}
	for _, parts := range indexes {
		t.HiddenColumns = t.HiddenColumns || slices.ContainsFunc(parts, func(p indexPart) bool { return p.column == nil || p.method == "HASH" })
		t.addIndex(parts)
	}
	// The indexes come in the server's order of preference. Row images and InnoDB's locks go by its choice.
	if at := slices.IndexFunc(indexes, func(parts []indexPart) bool { return namesRows(parts, outsideKey) }); at >= 0 {
		t.setKey(indexes[at])
	}
	return nil
}

func (c *Catalog) showIndexes(ctx context.Context, t *Table) (indexes [][]indexPart, _ error) {
	const nonUnique, name, sequence, column, direction, prefix, null, method, shown = 1, 2, 3, 4, 5, 7, 9, 10, 13
	rows, err := conn.Rows(ctx, c.server, "SHOW INDEX FROM "+t.Name.SQL())
	if err != nil {
		return nil, err
	}
	hidden := "NO" // the column is MySQL's Visible, or MariaDB's Ignored
	if c.server.MariaDB {
		hidden = "YES"
	}
	for _, row := range rows {
		if row[sequence] == "1" || indexes == nil {
			indexes = append(indexes, nil)
		}
		last := &indexes[len(indexes)-1]
		*last = append(*last, indexPart{
			column: named(t.Layout, row[column]), index: row[name], method: row[method],
			unique: row[nonUnique] == "0", nullable: row[null] == "YES", ascending: row[direction] == "A", whole: row[prefix] == "",
			usable: len(row) <= shown || row[shown] != hidden,
		})
	}
	return indexes, nil
}

func (t *Table) addIndex(parts []indexPart) {
	index := Index{Name: parts[0].index, Unique: parts[0].unique, Ordered: true}
	for _, part := range parts {
		if !t.Readable(part.column) {
			index.Unique, index.Ordered = false, false
			break
		}
		index.Columns = append(index.Columns, part.column)
		index.Ordered = index.Ordered && part.ascending && part.whole
	}
	if index.Columns != nil && parts[0].method == "BTREE" && parts[0].usable {
		t.Indexes = append(t.Indexes, index)
	}
}

// namesRows reports whether the index is the primary key, or can stand in for one.
func namesRows(parts []indexPart, outsideKey Key) bool {
	return parts[0].index == primary || !slices.ContainsFunc(parts, func(p indexPart) bool {
		return !p.unique || p.nullable || !p.whole || p.column == nil || slices.Contains(outsideKey, p.column)
	})
}

func (t *Table) setKey(parts []indexPart) {
	columns := lists.Map(parts, func(part indexPart) *Column { return part.column })
	key := Key(lists.Filter(columns, func(c *Column) bool { return c != nil }))
	switch index := parts[0].index; {
	case !t.Readable(key...):
		t.DeniedKey = key
	case index == primary || key.UnsupportedColumn() == nil: // a link table can do without a key
		t.Key, t.KeyIndex = key, index
		if len(key) == 1 {
			key[0].wholeKey = true
		}
	}
}
