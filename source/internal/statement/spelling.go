package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// To look a column's value up in an index, MySQL may take any column that an equality ties it to. Where the index has a binary
// collation, that finds 'É' for 'é', and the result depends on the order of the joins. It never takes one for an expression.

// spellings is what an analysis has seen of the columns that this can happen to.
type spellings struct {
	// tied are those that an equality ties to another of their collation.
	tied []Origin
	// bare are those that are compared in a binary collation where no edit can reach.
	bare []Origin
}

// mayBeRespelled reports whether v is compared in the binary collation of other, and its own takes more texts for equal.
// A zoned column is read as an expression anyway.
func mayBeRespelled(v, other value) bool {
	return !v.comesFrom((*schema.Column).Zoned) && v.comesFrom(func(c *schema.Column) bool {
		return c.Kind == schema.Text && other.comesFrom(func(o *schema.Column) bool {
			return schema.MixCollations(c, o) && (o.Kind == schema.Binary || strings.HasSuffix(o.Collation, "_bin"))
		})
	})
}

// compareAsSpelled rewrites the comparisons in a condition that MySQL can turn into such a lookup.
func (a *analysis) compareAsSpelled(s *scope, e ast.ExprNode) {
	switch n := unbracketed(e).(type) {
	case *ast.UnaryOperationExpr:
		a.compareAsSpelled(s, n.V)
	case *ast.IsTruthExpr:
		a.compareAsSpelled(s, n.Expr)
	case *ast.BetweenExpr:
		a.spellOperands(s, n.Expr, n.Left)
		a.spellOperands(s, n.Expr, n.Right)
	case *ast.PatternInExpr:
		if len(n.List) == 1 {
			a.spellOperands(s, n.Expr, n.List[0])
		}
	case *ast.BinaryOperationExpr:
		if n.Op == opcode.LogicAnd || n.Op == opcode.LogicOr {
			a.compareAsSpelled(s, n.L)
			a.compareAsSpelled(s, n.R)
		} else if slices.Contains([]opcode.Op{opcode.EQ, opcode.NullEQ, opcode.NE}, n.Op) && !a.spellBothWays(s, n) {
			a.spellOperands(s, n.L, n.R)
		}
	}
}

// spellBothWays rewrites an equality of two bare names so that the index of either can still serve it, and reports whether it did.
func (a *analysis) spellBothWays(s *scope, e *ast.BinaryOperationExpr) bool {
	left, leftIsName := e.L.(*ast.ColumnNameExpr)
	right, rightIsName := e.R.(*ast.ColumnNameExpr)
	if !leftIsName || !rightIsName || e.Op == opcode.NE {
		return false
	}
	x, y := a.peek(s, left), a.peek(s, right)
	mixed := x.comesFrom(func(c *schema.Column) bool {
		return y.comesFrom(func(other *schema.Column) bool { return schema.MixCollations(c, other) })
	})
	// The name of a zoned column is edited too.
	if !mixed || x.comesFrom((*schema.Column).Zoned) || y.comesFrom((*schema.Column).Zoned) {
		return false
	}
	start, leftEnd := a.extentOfName(left)
	rightStart, end := a.extentOfName(right)
	compare := schema.EqualAsSpelled
	if e.Op == opcode.NullEQ {
		compare = schema.NullSafeEqualAsSpelled
	}
	a.edits = append(a.edits, sqltext.Edit{Start: start, End: end, Text: compare(a.SQL[start:leftEnd], a.SQL[rightStart:end])})
	return true
}

// spellOperands takes two values, or two rows of them.
func (a *analysis) spellOperands(s *scope, left, right ast.ExprNode) {
	xs, ys := itemsOf(left), itemsOf(right)
	for i := range min(len(xs), len(ys)) {
		x, leftIsName := unbracketed(xs[i]).(*ast.ColumnNameExpr)
		y, rightIsName := unbracketed(ys[i]).(*ast.ColumnNameExpr)
		switch {
		case !leftIsName || !rightIsName:
		case mayBeRespelled(a.peek(s, x), a.peek(s, y)):
			a.spell(x)
		case mayBeRespelled(a.peek(s, y), a.peek(s, x)):
			a.spell(y)
		}
	}
}

// spellIn is for column i of `left IN (query)`, with the value on each side.
func (a *analysis) spellIn(left, query ast.ExprNode, i int, outer, inner value) {
	a.noteTie(outer, inner)
	if name, isName := unbracketed(itemsOf(left)[i]).(*ast.ColumnNameExpr); isName && mayBeRespelled(outer, inner) {
		a.spell(name)
	}
	// Only one SELECT that does not group becomes a join. Its column keeps its index unless it is tied.
	subquery, isSubquery := unbracketed(query).(*ast.SubqueryExpr)
	if !isSubquery || !mayBeRespelled(inner, outer) || !overlap(inner.sources, a.spellings.tied) {
		return
	}
	node, isSelect := subquery.Query.(*ast.SelectStmt)
	if !isSelect || node.GroupBy != nil || node.Having != nil {
		return
	}
	if slices.ContainsFunc(node.Fields.Fields, func(f *ast.SelectField) bool { return f.WildCard != nil }) {
		a.refuse("MySQL may compare the wrong spelling of a text where IN (SELECT *) mixes collations", "name the subquery's columns")
	} else if name, isName := unbracketed(node.Fields.Fields[i].Expr).(*ast.ColumnNameExpr); isName {
		a.spell(name)
	}
}

// noteTie takes the two sides of an equality.
func (a *analysis) noteTie(x, y value) {
	alike := x.comesFrom(func(c *schema.Column) bool {
		return c.Kind == schema.Text && y.comesFrom(func(other *schema.Column) bool { return other.Collation == c.Collation })
	})
	if alike {
		a.spellings.tied = slices.Concat(a.spellings.tied, x.sources, y.sources)
	}
	a.refuseBareAndTied()
}

// noteBare takes two columns that USING or NATURAL compares.
func (a *analysis) noteBare(x, y value) {
	if mayBeRespelled(x, y) {
		a.spellings.bare = append(a.spellings.bare, x.sources...)
	} else if mayBeRespelled(y, x) {
		a.spellings.bare = append(a.spellings.bare, y.sources...)
	}
	a.refuseBareAndTied()
}

func (a *analysis) refuseBareAndTied() {
	for _, o := range a.spellings.bare {
		if slices.Contains(a.spellings.tied, o) {
			a.refuse("USING or NATURAL compares "+o.Column.Name+" with a column of a binary collation, and MySQL may then take the spelling of another column that equals it",
				"write that join with ON")
		}
	}
}

func overlap(xs, ys []Origin) bool {
	return slices.ContainsFunc(xs, func(o Origin) bool { return slices.Contains(ys, o) })
}

func (a *analysis) spell(name *ast.ColumnNameExpr) {
	start, end := a.extentOfName(name)
	a.edits = append(a.edits, sqltext.Edit{Start: start, End: end, Text: " " + schema.AsSpelled(a.SQL[start:end])})
}

func (a *analysis) extentOfName(name *ast.ColumnNameExpr) (start, end int) {
	first := a.tokens.At(name.OriginTextPosition())
	return a.tokens[first].Start, a.tokens[a.tokens.EndOfName(first)].End()
}

// itemsOf returns the members of (a, b), or any other expression alone.
func itemsOf(e ast.ExprNode) []ast.ExprNode {
	if row, isRow := unbracketed(e).(*ast.RowExpr); isRow {
		return row.Values
	}
	return []ast.ExprNode{e}
}
