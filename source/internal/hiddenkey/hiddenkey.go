// Package hiddenkey reads the keys that a document keeps in its bookkeeping field: those of all the rows from
// which foreign keys can cascade into it. MySQL has forgotten that connection by the time the cascade's cause is logged.
package hiddenkey

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Parent is a table, with the unique columns by which foreign keys refer to its rows.
type Parent struct {
	Table   *schema.Table
	Columns schema.Key
	// References are its own foreign keys that can pass a cascade on.
	References []Reference
}

// Reference is a foreign key.
type Reference struct {
	Columns schema.Key
	Parent  *Parent
}

// Rows are those of one table that belong to documents.
type Rows struct {
	// From joins the table, as Alias, to the root, as RootAlias.
	From, Alias, RootAlias string
	References             []Reference
}

// Name goes into each of the parent's keys.
func (p *Parent) Name() string {
	return p.Table.Name.String() + "(" + strings.Join(p.Columns.Names(), ",") + ")"
}

// Key returns what documents keep for the row with an encoded value.
func (p *Parent) Key(value string) int64 { return bookkeeping.Key(p.Name(), value) }

// Spelled reports whether the referring columns always spell a value as the parent's do. Otherwise,
// as where a collation takes 'a' for 'A', the value must be read from the parent, whose spelling is the one logged.
func (r Reference) Spelled() bool {
	both := slices.Concat(r.Columns, r.Parent.Columns)
	return both.Integers() && !slices.ContainsFunc(both, func(c *schema.Column) bool { return strings.Contains(c.Type, "zerofill") })
}

// With adds a reference to a list that may have it.
func With(references []Reference, r Reference) []Reference {
	if slices.ContainsFunc(references, func(known Reference) bool { return known.Parent == r.Parent && slices.Equal(known.Columns, r.Columns) }) {
		return references
	}
	return append(references, r)
}

// selectReferences returns the values that reading.follow takes, and the joins that they need.
func selectReferences(references []Reference, alias string) (selected []string, joins string) {
	for i, r := range references {
		selected = append(selected, r.Columns.Select(alias)...)
		if r.Spelled() {
			continue
		}
		parent := "p" + strconv.Itoa(i)
		join := make(schema.Join, len(r.Columns))
		for at, c := range r.Columns {
			join[at] = schema.Pair{Own: r.Parent.Columns[at], Parents: c}
		}
		selected = append(selected, r.Parent.Columns.Select(parent)...)
		joins += " LEFT JOIN " + r.Parent.Table.Name.SQL() + " AS " + parent + " ON " + join.On(join.Own().Of(parent), r.Columns.Of(alias))
	}
	return selected, joins
}

// Reader reads the keys of one plan's documents.
type Reader struct {
	// RootKey names the documents.
	RootKey schema.Key
	Rows    []*Rows
	// Parents are all that the references lead to.
	Parents []*Parent
	// Own, unless it is nil, is a part of RootKey that tells rows apart. Each document keeps that of its root, which takes no query.
	Own *Parent
}

// Shape changes whenever the same rows would give other keys.
func (r *Reader) Shape() string {
	describe := func(references []Reference) string {
		return strings.Join(lists.Map(references, func(r Reference) string { return strings.Join(r.Columns.Names(), ",") + ">" + r.Parent.Name() }), " ")
	}
	lines := lists.Map(r.Rows, func(rows *Rows) string { return rows.From + ": " + describe(rows.References) })
	parents := r.Parents
	if r.Own != nil {
		parents = append(slices.Clip(parents), r.Own)
	}
	for _, p := range parents {
		types := lists.Map(p.Columns, func(c *schema.Column) string { return c.Type + " " + c.Collation })
		lines = append(lines, p.Name()+" "+strings.Join(types, ",")+": "+describe(p.References))
	}
	return "keys of " + strings.Join(lines, "\n")
}

// PartOf returns the encoded value of some of a key's columns, from that of all.
func PartOf(key, part schema.Key, encoded string) string {
	values := key.Split(encoded)
	return part.Combine(lists.Map(part, func(c *schema.Column) string { return values[slices.Index(key, c)] }))
}
