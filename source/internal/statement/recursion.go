package statement

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// recursion is a recursive common table expression. It gives paths if it is one anchor and one step:
//
//	SELECT id AS leaf, parent_id FROM category
//	UNION ALL SELECT up.leaf, c.parent_id FROM up JOIN category c ON c.id = up.parent_id
//
// Each of its rows comes from a chain: a row of the anchor, and then any number of rows of the step.
// The step carries leaf unchanged, so an equality on leaf passes into the anchor. It links by parent_id, so
// a row of c is found from its anchor by repeating c.id = parent_id, and the other way round.
type recursion struct {
	// own are the places at which it reads itself, and mentions counts the others.
	own      []*Relation
	mentions int
	complete bool
}

// equality is between two columns in a block's ON or WHERE. A row of limited's relation that fails it has no effect.
type equality struct{ limited, by *field }

// link is how a step goes on from a column of the recursion: it finds the rows of one
// table that have the column's value in own, and gives their next as the column's new value.
type link struct {
	own Origin
	// next is of the same row as own.
	next *field
	// back is set if a row of that table matters only where it is found so, and
	// onward if a row of the recursion goes on only through such a row.
	back, onward bool
}

// mention returns the relation for one place at which a recursive common table expression is read.
func (r *Relation) mention(alias string) *Relation {
	mention := derivedRelation(&result{fields: r.fields}, alias, nil)
	if r.recursion.complete {
		r.recursion.mentions++
	} else {
		r.recursion.own = append(r.recursion.own, mention)
	}
	return mention
}

func (a *analysis) noteEqualities(s *scope, e ast.ExprNode, within *reach) {
	n, binary := unbracketed(e).(*ast.BinaryOperationExpr)
	switch {
	case binary && n.Op == opcode.LogicAnd:
		a.noteEqualities(s, n.L, within)
		a.noteEqualities(s, n.R, within)
	case binary && n.Op == opcode.EQ:
		s.block.noteEquality(a.fieldOf(s, n.L), a.fieldOf(s, n.R), within)
	}
}

// fieldOf returns the field that an expression is, or nil.
func (a *analysis) fieldOf(s *scope, e ast.ExprNode) *field {
	if name, is := unbracketed(e).(*ast.ColumnNameExpr); is {
		if found := a.lookUp(s, name.Name); len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

func (b *block) noteEquality(x, y *field, within *reach) {
	for _, e := range []equality{{x, y}, {y, x}} {
		if x != nil && y != nil && slices.Contains(within.relations, e.limited.relation) {
			b.equalities = append(b.equalities, e)
		}
	}
}

// followRecursion says what an equality on each column of a recursive common table
// expression leads to, and adds the edges from the tables of its step.
func (a *analysis) followRecursion(r *Relation, query *result) {
	r.recursion.complete = true
	if !a.anchorAndStep(r, query) {
		return
	}
	anchor, step, own := query.blocks[0], query.blocks[1], r.recursion.own[0]
	starts := make([]value, len(r.fields))
	columns := make([]*recursiveColumn, len(r.fields))
	for i, f := range r.fields {
		starts[i], columns[i] = anchor.expose(anchor.outputs[i].value), &recursiveColumn{of: r.recursion}
		f.recursive, f.passesIn = columns[i], true
	}
	for i, column := range columns {
		if step.outputs[i].column == own.fields[i] {
			column.carry(starts[i])
			continue
		}
		l, linked := step.linkOf(own.fields[i], step.outputs[i].column)
		if !linked || !a.keepsValues(starts[i], step.outputs[i].value, l) {
			continue
		}
		column.walk(starts[i], l)
		for other := range columns {
			if columns[other].source.Use == nil && repeatsLink(starts[other], step.outputs[other].value, starts[i], l) {
				columns[other].source, columns[other].back = starts[other].sources[0], column.back
			}
		}
	}
	for _, e := range step.equalities {
		if at := slices.Index(own.fields, e.by); at >= 0 && slices.Contains(step.relations, e.limited.relation) {
			a.leadToAnchor(e.limited.limits, columns[at], nil, schema.NativePair)
		}
	}
}

// anchorAndStep reports whether a recursion is the UNION of an anchor and a step that takes its rows one by one.
func (a *analysis) anchorAndStep(r *Relation, query *result) bool {
	if len(query.blocks) != 2 || len(r.recursion.own) != 1 || a.refusal != nil {
		return false
	}
	step, own := query.blocks[1], r.recursion.own[0]
	operator := step.start - 1
	for a.tokens.Get(operator).Is("(", "ALL", "DISTINCT") {
		operator--
	}
	combines := step.grouped() || len(step.partitions) > 0 || step.limited
	return a.tokens.Get(operator).Is("UNION") && slices.Contains(step.relations, own) && !own.nullable && !combines
}

// linkOf finds how a step gets from a column of the recursion to the field that it gives for that column.
func (b *block) linkOf(column, given *field) (link, bool) {
	if given == nil {
		return link{}, false
	}
	// A step may give the key of the parent that it has joined, in place of the child's reference to it.
	candidates := []*field{given}
	for _, e := range b.equalities {
		if e.limited == given && slices.Contains(b.equalities, equality{e.by, given}) {
			candidates = append(candidates, e.by)
		}
	}
	for _, e := range b.equalities {
		found := e.limited
		if found == column {
			found = e.by
		} else if e.by != column {
			continue
		}
		own, exact := found.origin()
		for _, next := range candidates {
			if origin, same := next.origin(); !exact || !same || origin.Use != own.Use || !slices.Contains(b.relations, next.relation) {
				continue
			}
			back, onward := slices.Contains(b.equalities, equality{found, column}), slices.Contains(b.equalities, equality{column, found})
			return link{own: own, next: next, back: back, onward: onward}, true
		}
	}
	return link{}, false
}

// keepsValues reports whether a link's values all compare alike, and pass through the recursion's
// column as they are. That column has the type of the anchor's value, whatever the step gives.
func (a *analysis) keepsValues(start, given value, l link) bool {
	var column *schema.Column
	switch {
	case len(start.sources) == 1:
		column = start.sources[0].Column
	case start.literal && start.typ.numeric() && start.id != nil && a.MariaDB:
		column = &schema.Column{Kind: schema.Integer, BaseType: "int"}
	case start.literal && start.typ.numeric() && start.id != nil:
		column = &schema.Column{Kind: schema.Integer, BaseType: "bigint"}
	}
	if column == nil || len(given.sources) != 1 {
		return false
	}
	return interchangeable(column, l.own.Column, l.next.sources[0].Column, given.sources[0].Column) && fits(given.sources[0].Column, column)
}

// repeatsLink reports whether a column holds, for each row of a tree, the key by which a link finds
// that row: the id beside parent_id. The anchor must be a row of the tree's table like any other.
// The key may not be nullable, since no lookup finds an anchor that has NULL there, such as the top of a tree.
func repeatsLink(start, given, linkStart value, l link) bool {
	first, exact := start.origin()
	firstNext, sameRow := linkStart.origin()
	later, _ := given.origin()
	return l.back && exact && sameRow && later == l.own && !l.own.Column.Nullable &&
		first.Column == l.own.Column && first.Use.Table == l.own.Use.Table && firstNext == Origin{first.Use, l.next.sources[0].Column}
}

// interchangeable reports whether the columns encode and compare their values in the same way.
func interchangeable(columns ...*schema.Column) bool {
	return !slices.ContainsFunc(columns, func(c *schema.Column) bool {
		_, comparable := schema.NativePair(c, columns[0])
		return !comparable || !alike(c, columns[0]) || c.Kind == schema.Enum
	})
}

var integerTypes = []string{"tinyint", "smallint", "mediumint", "int", "bigint"}

// fits reports whether each value of a column is one of another that is alike.
func fits(c, into *schema.Column) bool {
	if c.Kind != schema.Integer {
		return c.Length <= into.Length
	}
	spare := slices.Index(integerTypes, into.BaseType) - slices.Index(integerTypes, c.BaseType)
	return c.Unsigned == into.Unsigned && spare >= 0 || c.Unsigned && spare > 0
}
