package statement

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// reach is the relations whose rows have no effect where a condition fails. It gives an
// equality its direction: an outer join's ON reaches only the NULL-supplied side, and
// a subquery's conditions only its own tables. A nil reach has none.
type reach struct {
	relations []*Relation
	// preserved is the other side of an outer join. It is reached too if a row without
	// relations is no document: the root is among them, or a later condition rejects their NULLs.
	preserved []*Relation
}

// edge says that a row of one use matters only through a row of another that has an equal value.
type edge struct {
	from limit
	to   Origin
	pair schema.Pair
	// sameRow is set if another such edge between the two uses is about the same two rows.
	sameRow bool
	// onlyWith, unless it is nil, is the NULL-supplied side of an outer join, which documents must require.
	onlyWith []*Relation
	// tree, unless it is nil, leads from the row's value to others that may be equal in its place.
	tree *tree
	// into is the recursion that the equality has passed into, or nil.
	into *recursion
}

// condition reads a condition. truthOnly is set where NULL and false are the same.
func (a *analysis) condition(s *scope, e ast.ExprNode, within *reach, truthOnly bool) {
	if e == nil {
		return
	}
	e = unbracketed(e)
	if _, compares := clock.Find(e); compares {
		a.read(s, e)
		return
	}
	switch n := e.(type) {
	case *ast.BinaryOperationExpr:
		switch n.Op {
		case opcode.LogicOr:
			within = nil
			fallthrough
		case opcode.LogicAnd:
			a.condition(s, n.L, within, truthOnly)
			a.condition(s, n.R, within, truthOnly)
			return
		case opcode.EQ:
			a.equalRows(a.row(s, n.L), a.row(s, n.R), within)
			a.compareAsSpelled(s, n)
			return
		}
	case *ast.PatternInExpr:
		if n.Sel != nil && !n.Not {
			a.in(s, n.Expr, n.Sel, within, truthOnly)
			return
		}
	case *ast.CompareSubqueryExpr:
		if n.Op == opcode.EQ && !n.All {
			a.in(s, n.L, n.R, within, truthOnly)
			return
		}
	case *ast.ExistsSubqueryExpr:
		if !n.Not {
			a.query(s, n.Sel, role{reach: within})
			return
		}
	}
	a.read(s, e)
	a.compareAsSpelled(s, e)
}

// row returns the values of (a, b), or the one of any other expression.
func (a *analysis) row(s *scope, e ast.ExprNode) []value {
	return lists.Map(itemsOf(e), func(item ast.ExprNode) value { return a.value(s, item) })
}

func (a *analysis) equalRows(x, y []value, within *reach) {
	if len(x) != len(y) {
		a.Zoned = a.Zoned || slices.ContainsFunc(slices.Concat(x, y), value.timestamp)
		return
	}
	for i := range x {
		a.equal(x[i], y[i], within)
	}
}

func (a *analysis) equal(x, y value, within *reach) {
	a.Zoned = a.Zoned || x.timestamp() != y.timestamp()
	a.noteTie(x, y)
	a.limitWithin(x, y, within)
	a.limitWithin(y, x, within)
	a.requireEqual(x, y, within)
}

func (a *analysis) limitWithin(limited, by value, within *reach) {
	switch {
	case within == nil || limited.column == nil:
	case slices.Contains(within.relations, limited.column.relation):
		a.limit(limited, by, nil, schema.NativePair)
	case slices.Contains(within.preserved, limited.column.relation):
		a.limit(limited, by, within.relations, schema.NativePair)
	}
}

// in reads `left IN (query)`. A NULL on either side makes every row of the query matter,
// unless only truth does.
func (a *analysis) in(s *scope, left, query ast.ExprNode, within *reach, truthOnly bool) {
	values, fields := a.row(s, left), a.query(s, query, role{reach: within}).fields
	if len(values) != len(fields) {
		return // MySQL refuses it
	}
	for i, f := range fields {
		a.Zoned = a.Zoned || f.timestamp() != values[i].timestamp()
		a.spellIn(left, query, i, values[i], f.value)
		a.limitWithin(values[i], f.value, within)
		a.requireIn(values[i], f.value, left.OriginTextPosition(), within, truthOnly)
		// Under GROUP BY, a column of a group that has no row may be NULL.
		if truthOnly || f.notNull && values[i].notNull && (s.block == nil || !s.block.rolledUp()) {
			a.limit(f.value, values[i], nil, schema.NativePair)
		}
	}
}

// limit adds the edges of an equality. pairUp says how two columns are compared.
func (an *Analyser) limit(limited, by value, onlyWith []*Relation, pairUp pairing) {
	an.limitRecursive(limited, by, onlyWith, pairUp)
	if len(by.sources) != 1 {
		return
	}
	to := by.sources[0]
	for _, from := range limited.limits {
		an.addEdge(edge{from: from, to: to, sameRow: by.sameRow, onlyWith: onlyWith}, pairUp)
	}
}

// Include adds the edges of an include's join on two columns, where one of the relations is a statement's result.
func (an *Analyser) Include(own *Relation, ownColumn string, parent *Relation, parentColumn string) {
	for _, x := range named(own.fields, ownColumn) {
		for _, y := range named(parent.fields, parentColumn) {
			pairUp := func(own, parents *schema.Column) (schema.Pair, bool) {
				return schema.Pair{Own: own, Parents: parents}, !own.Zoned() && !parents.Zoned()
			}
			an.limit(x.value, y.value, nil, pairUp)
			an.requireJoin(x.value, y.value, pairUp)
		}
	}
}
