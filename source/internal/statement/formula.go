package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// formula is an expression whose value depends on the columns that it names, and on nothing else.
// So another query can evaluate it, given other rows.
type formula struct {
	*wording
	// arguments are the values of the names.
	arguments []value
}

// wording is a formula's text. Few are ever needed, so it is cut out of the statement only on demand.
type wording struct {
	in    *analysis
	node  ast.ExprNode
	names []*ast.ColumnNameExpr
	// users has, for each name, the expression of which it is an operand.
	users []ast.Node
	// zoned is set if a function or a literal in it depends on the session's time zone.
	zoned bool

	cut bool
	// between is the text before, between and after the names. It is nil if that cannot be found.
	between     []string
	parsesDates bool
}

// operandVisitor tells visit each node's nearest ancestor that is more than brackets.
type operandVisitor struct {
	above []ast.Node
	visit func(node, user ast.Node) bool
}

func (v *operandVisitor) Enter(node ast.Node) (ast.Node, bool) {
	user := v.above[len(v.above)-1]
	if _, brackets := node.(*ast.ParenthesesExpr); brackets {
		v.above = append(v.above, user)
		return node, false
	}
	v.above = append(v.above, node)
	return node, !v.visit(node, user)
}

func (v *operandVisitor) Leave(node ast.Node) (ast.Node, bool) {
	v.above = v.above[:len(v.above)-1]
	return node, true
}

// formulaOf returns nil for an expression that is no formula, or names no column.
func (a *analysis) formulaOf(s *scope, e ast.ExprNode) *formula {
	f, pure := &formula{wording: &wording{in: a, node: unbracketed(e)}}, true
	f.node.Accept(&operandVisitor{above: []ast.Node{nil}, visit: func(node, user ast.Node) bool {
		switch n := node.(type) {
		case *ast.SubqueryExpr, *ast.AggregateFuncExpr, *ast.WindowFuncExpr:
			pure = false
		case *ast.FuncCallExpr:
			pure = pure && !clock.IsClock(n) && n.FnName.L != ast.Grouping
			f.zoned = f.zoned || convertsZone(n.FnName.L) || a.opaque[n] != nil && a.opaque[n].zoned
		case ast.ValueExpr:
			f.zoned = f.zoned || timeWithOffset.MatchString(n.GetString())
		case *ast.ColumnNameExpr:
			f.names, f.users, f.arguments = append(f.names, n), append(f.users, user), append(f.arguments, a.peek(s, n))
		}
		return pure
	}})
	if !pure || f.names == nil {
		return nil
	}
	return f
}

// peek is column without its notes.
func (a *analysis) peek(s *scope, name *ast.ColumnNameExpr) value {
	found := a.lookUp(s, name.Name)
	if len(found) != 1 {
		return value{}
	}
	return found[0].read()
}

// keepingCollation are functions whose result is compared as their text arguments would be.
var keepingCollation = strings.Fields("coalesce concat concat_ws ifnull lcase left lower lpad ltrim mid nullif replace reverse right rpad rtrim " +
	"substr substring substring_index trim ucase upper")

// exposeFormula returns an output's formula as it is seen from outside the block, or nil. The block's result may be
// stored in a temporary table, which rounds a number and changes the rank of a collation.
func (b *block) exposeFormula(v value) *formula {
	if v.formula == nil || b.rolledUp() {
		return nil
	}
	whole := slices.Contains([]class{boolean, integer, unsigned, date}, v.typ.class)
	if v.column == nil && (v.typ.JSON || !whole && !v.formula.keepsCollation()) || !whole && b.node.Distinct {
		return nil
	}
	return &formula{wording: v.formula.wording, arguments: lists.Map(v.formula.arguments, func(argument value) value {
		if v.column != nil { // the block sees the arguments only through that column
			argument.column = v.column
		}
		return b.expose(argument)
	})}
}

func (f *formula) keepsCollation() bool {
	keeps := !slices.ContainsFunc(f.arguments, func(v value) bool {
		return v.sources == nil || v.comesFrom(func(c *schema.Column) bool { return c.Kind != schema.Text })
	})
	call, _ := f.node.(*ast.FuncCallExpr)
	f.node.Accept(visitor(func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.FuncCallExpr:
			keeps = keeps && slices.Contains(keepingCollation, n.FnName.L)
		case *ast.ColumnNameExpr, *ast.ColumnName, *ast.ParenthesesExpr, *ast.TrimDirectionExpr, *ast.UnaryOperationExpr, ast.ValueExpr:
		default:
			keeps = false
		}
		return keeps
	}))
	return keeps && call != nil
}

// cutOut finds the text, and reports whether it could.
func (w *wording) cutOut() bool {
	if w.cut {
		return w.between != nil
	}
	w.cut = true
	a := w.in
	first, last, found := a.extentOf(w.node)
	end := last + 1
	if !found || slices.ContainsFunc(a.edits, func(e sqltext.Edit) bool { return e.Start > a.tokens[first].Start && e.Start < a.tokens[end-1].End() }) {
		return false
	}
	var between []string
	from := first
	for _, name := range w.names {
		at := a.tokens.At(name.OriginTextPosition())
		to := a.tokens.EndOfName(at)
		if at < from || to > last || !strings.EqualFold(a.tokens[to].Name(), name.Name.Name.O) {
			return false
		}
		between, from = append(between, a.spelled(from, at, first, end)), to+1
	}
	w.between = append(between, a.spelled(from, end, first, end))

	whole := a.ParsesDates
	a.ParsesDates = false
	a.checkConversions(w.node)
	w.parsesDates, a.ParsesDates = a.ParsesDates, whole
	return true
}

// spelled returns the tokens from one up to another, with a space for each gap beside them that lies between first and end.
func (a *analysis) spelled(from, to, first, end int) string {
	var text strings.Builder
	for at := from; at <= to; at++ {
		if at > first && at < end && a.tokens[at-1].End() < a.tokens[at].Start {
			text.WriteByte(' ')
		}
		if at < to {
			text.WriteString(a.tokens[at].Text)
		}
	}
	return text.String()
}

// compares reports whether a node is a comparison that fails if an operand is NULL.
func compares(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.BinaryOperationExpr:
		return slices.Contains([]opcode.Op{opcode.EQ, opcode.NE, opcode.LT, opcode.LE, opcode.GT, opcode.GE}, n.Op)
	case *ast.BetweenExpr:
		return !n.Not
	case *ast.PatternLikeOrIlikeExpr:
		return true
	}
	return false
}
