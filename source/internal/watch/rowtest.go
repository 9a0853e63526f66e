package watch

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// All that documents can tell of a row is whether it passes its conditions and, if it does, its whole
// columns and the values of some expressions. A change that leaves that as it was alters no document.
// Each change is judged by its own two images, so it does not matter when a document is read between them.

// Expression is SQL over one row, in which each column has its bare name.
type Expression struct {
	SQL     string
	Columns schema.Key
}

// view is what documents can tell of a use's row.
type view struct {
	// whole are the columns in which any change matters.
	whole              schema.Key
	conditions, values []Expression
}

// Read notes that documents depend on columns.
func (u *Use) Read(columns ...*schema.Column) {
	u.Mention(columns...)
	u.view.whole = u.Table.WithSources(u.view.whole, columns...)
}

// Mention is Read for a caller that will also give each column to Read, Require or ReadValue.
func (u *Use) Mention(columns ...*schema.Column) { u.Used = u.Table.WithSources(u.Used, columns...) }

// Require notes a condition. Documents are as they would be if the rows that fail it were not in the table.
func (u *Use) Require(condition Expression) { u.view.conditions = append(u.view.conditions, condition) }

// ReadValue notes that documents depend on the value of an expression.
func (u *Use) ReadValue(value Expression) { u.view.values = append(u.view.values, value) }

// RowTest tells the changes to a use's rows that can alter a document from those that cannot.
type RowTest struct {
	// Whole are the columns whose change matters in a row that passes.
	Whole schema.Key
	// Pinned, unless it is empty, are the columns whose change matters even in a row that fails. So does its delete.
	Pinned schema.Key
	// Conditions gives whether a row passes, and Values the rest of what matters. Either may have no columns.
	Conditions, Values Query

	table   *schema.Table
	server  *conn.Server
	session conn.Override
}

// Query is a select list over some columns of a row.
type Query struct {
	Columns schema.Key
	list    string
}

// passed is what Conditions gives for a row that passes.
const passed = "1"

func queryOf(expressions []Expression, before, between, after string) Query {
	var q Query
	for _, c := range lists.FlatMap(expressions, func(e Expression) []*schema.Column { return e.Columns }) {
		if !slices.Contains(q.Columns, c) {
			q.Columns = append(q.Columns, c)
		}
	}
	q.list = before + strings.Join(lists.Map(expressions, func(e Expression) string { return e.SQL }), between) + after
	return q
}

// testedWatch is ownWatch with the use's RowTest, if that can spare anything.
func (g *Graph) testedWatch(u *Use) *Watch {
	w, whole := g.ownWatch(u), u.view.whole
	// A cascade's rows are looked up by their foreign key, some time after it.
	for _, fk := range u.Table.ForeignKeys {
		if fk.OnDelete != schema.Nothing || fk.OnUpdate != schema.Nothing {
			whole = slices.Concat(whole, fk.Columns)
		}
	}
	values := lists.Filter(u.view.values, func(e Expression) bool { return !within(e.Columns, whole) })
	if len(u.view.conditions)+len(values) == 0 {
		return w
	}
	t := &RowTest{
		Conditions: queryOf(u.view.conditions, "IF((", ") AND (", "), "+passed+", 0)"),
		Values:     queryOf(values, "CAST((", ") AS BINARY), CAST((", ") AS BINARY)"),
		Pinned:     pinned(u, w),
		table:      u.Table, server: g.Server, session: g.Dates,
	}
	t.Whole = lists.Filter(u.Used, func(c *schema.Column) bool {
		return slices.Contains(whole, c) || !slices.Contains(t.Conditions.Columns, c) && !slices.Contains(t.Values.Columns, c)
	})
	w.Test = t
	return w
}

// pinned returns the columns that a lookup by key relies on. A minimal image of the change by which a row came
// to fail names it by its key alone. If the row moves or goes before that lookup, only that change leads to its documents.
func pinned(u *Use, w *Watch) schema.Key {
	byKey := slices.ContainsFunc(w.New[1:], func(e *Effect) bool { return e.Lookup != nil })
	first := w.New[0]
	// Every image has the key, but not every value can be given to a step.
	if !byKey || within(first.Columns, u.Table.Key) && (!first.Image || first.Columns.Integers()) {
		return nil
	}
	return u.Table.WithSources(nil, slices.Concat(u.Table.Key, first.Columns)...)
}

func within(columns, set schema.Key) bool {
	return !slices.ContainsFunc(columns, func(c *schema.Column) bool { return !slices.Contains(set, c) })
}
