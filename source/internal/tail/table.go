package tail

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/tablestatus"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// table is a followed table at the reader's position, which may be far behind
// the schema that the plans were made from.
type table struct {
	*schema.Table
	watches []boundWatch
	// status is nil if the table is missing.
	status *tablestatus.Entry
	// family is shared with the like tables of other shards, or is "".
	family string
	// layout is the columns' names in the order of the row images. Unless it is
	// known, it is the catalog's, and any DDL further on proves that guess wrong.
	layout []string
	known  bool
	// typed are the catalog's columns that are in the layout.
	typed []typedColumn
	// rowEnd is the position of a system-versioned row's end, or -1.
	rowEnd int
}

type typedColumn struct {
	*schema.Column
	position int
	needed   bool
}

// boundWatch is a plan's Watch with its columns found in the layout.
type boundWatch struct {
	*watch.Watch
	plan     int
	scanning func() bool
	updates  []int
	cursor   int
	old, new []effect
	test     boundTest
}

type effect struct {
	*watch.Effect
	columns
}

// columns are a key and its positions in the layout, -1 for one that is not there.
type columns struct {
	key       schema.Key
	positions []int
}

func (t *table) currentLayout() []string { return t.Layout.Names() }

// setLayout takes nil for a layout that is not known.
func (t *table) setLayout(layout []string) {
	t.layout, t.known = layout, layout != nil
	if !t.known {
		t.layout = t.currentLayout()
	}
	t.typed, t.rowEnd = nil, t.findRowEnd()
	for i, at := range t.find(t.Layout).positions {
		if c := t.Layout[i]; at >= 0 {
			needed := slices.ContainsFunc(t.watches, func(w boundWatch) bool { return w.needs([]string{c.Name}) })
			t.typed = append(t.typed, typedColumn{c, at, needed})
		}
	}
	for i := range t.watches {
		w := &t.watches[i]
		w.updates = slices.DeleteFunc(t.find(w.Updates).positions, func(at int) bool { return at < 0 })
		w.cursor, w.old, w.new = -1, t.findEffects(w.Old), t.findEffects(w.New)
		w.test = t.findTest(w.Test)
		if w.Cursor != nil {
			w.cursor = t.find(schema.Key{w.Cursor}).positions[0]
		}
	}
}

func (t *table) findRowEnd() int {
	if !t.Versioned {
		return -1
	}
	if column := t.RowEnd(); column != nil {
		return t.find(schema.Key{column}).positions[0]
	}
	return len(t.layout) + 1 // the hidden start and end follow the declared columns
}

// ends reports whether an update is how a system-versioned table logs a delete.
func (t *table) ends(before, after binlog.Image) bool {
	at := t.rowEnd
	return at >= 0 && at < len(before) && after != nil && before[at].Present && changed(before, after, at)
}

func (t *table) find(key schema.Key) columns {
	positions := lists.Map(key, func(c *schema.Column) int {
		return slices.IndexFunc(t.layout, func(name string) bool { return strings.EqualFold(name, c.Name) })
	})
	return columns{key: key, positions: positions}
}

func (t *table) findEffects(effects []*watch.Effect) []effect {
	return lists.Map(effects, func(e *watch.Effect) effect { return effect{e, t.find(e.Columns)} })
}

// misfit says how the rows contradict the layout, or returns "". Until the reader
// is current, DDL further on may have retyped a column that nothing needs.
func (t *table) misfit(rows *binlog.Rows, current bool) string {
	if width := rows.Width(); t.Missing == nil && (width < len(t.layout) || width > len(t.layout) && !t.HiddenColumns) {
		return fmt.Sprintf("%s was logged with %s, not %d", t.Name, plural.Of(width, "column"), len(t.layout))
	}
	for _, c := range t.typed {
		if (c.needed || current) && !rows.MayBe(c.position, c.Column) {
			return fmt.Sprintf("%s was logged with another type in the place of column %s", t.Name, c.Name)
		}
	}
	return ""
}

// in reports whether the image has all the columns. It has a zoned one only as
// the writer's session saw it, which is of no use.
func (c columns) in(image binlog.Image) bool {
	return !c.key.Zoned() && !slices.ContainsFunc(c.positions, func(at int) bool { return at < 0 || !image[at].Present })
}

// changed reports whether an update may have changed one of the positions.
func changed(before, after binlog.Image, positions ...int) bool {
	for _, at := range positions {
		if at < 0 || !after[at].Present {
			continue
		}
		if a, b := &before[at], &after[at]; !a.Present || a.Null != b.Null || !bytes.Equal(a.Data, b.Data) {
			return true
		}
	}
	return false
}

func (w *boundWatch) concerns(before, after binlog.Image) bool {
	switch {
	case before == nil:
		return w.Inserts
	case after == nil:
		return w.Deletes
	default:
		return w.AnyUpdate || changed(before, after, w.updates...) || changed(before, after, w.cursor) && w.scanning()
	}
}

// moved reports whether an update may have changed what leads to the row's documents.
// That includes the key that they hold: a later minimal image has only the new one.
func (w *boundWatch) moved(before, after binlog.Image) bool {
	return slices.ContainsFunc(w.old, func(e effect) bool { return changed(before, after, e.positions...) })
}

// needs reports whether the watch depends on one of the named columns.
func (w *boundWatch) needs(names []string) bool {
	needed := slices.Clone(w.Updates)
	for _, e := range slices.Concat(w.Old, w.New) {
		needed = append(needed, e.Columns...)
	}
	return slices.ContainsFunc(needed, func(c *schema.Column) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) })
	})
}
