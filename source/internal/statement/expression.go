package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/source/internal/clock"
)

const unseen = " can change with no change to a row, and the index would silently go stale"

func unbracketed(e ast.ExprNode) ast.ExprNode {
	for {
		bracketed, ok := e.(*ast.ParenthesesExpr)
		if !ok {
			return e
		}
		e = bracketed.Expr
	}
}

// visitor goes below each node for which it returns true.
type visitor func(ast.Node) bool

func (v visitor) Enter(node ast.Node) (ast.Node, bool) { return node, !v(node) }
func (visitor) Leave(node ast.Node) (ast.Node, bool)   { return node, true }

func hasSubquery(e ast.Node) (found bool) {
	e.Accept(visitor(func(node ast.Node) bool {
		_, is := node.(*ast.SubqueryExpr)
		found = found || is
		return !found
	}))
	return found
}

// value reads an expression, and returns what is known of it.
func (a *analysis) value(s *scope, e ast.ExprNode) value {
	v := a.readValue(s, e)
	if _, bare := unbracketed(e).(*ast.ColumnNameExpr); !bare {
		v.formula, v.extreme = a.formulaOf(s, e), a.extremeOf(s, e)
	}
	a.values[unbracketed(e)] = v
	v.typ, v.temporal = a.typeOf(e), a.temporalOf(e)
	v.padded = slices.ContainsFunc(a.named[unbracketed(e)], func(named value) bool { return named.padded })
	return v
}

func (a *analysis) readValue(s *scope, e ast.ExprNode) (v value) {
	switch n := unbracketed(e).(type) {
	case *ast.ColumnNameExpr:
		return a.column(s, n)
	case ast.ParamMarkerExpr:
	case ast.ValueExpr:
		return value{literal: true, null: n.GetValue() == nil, notNull: n.GetValue() != nil, id: literalID(n)}
	case *ast.SubqueryExpr:
		if fields := a.query(s, n, role{}).fields; len(fields) == 1 {
			return value{sources: fields[0].sources, typ: fields[0].typ}
		}
		return v
	case *ast.AggregateFuncExpr:
		return a.aggregate(s, n)
	}
	a.read(s, e)
	v.id = a.idOf(s, e)
	return v
}

// operand is value for a place where MySQL turns a TIMESTAMP into the session's time.
func (a *analysis) operand(s *scope, e ast.ExprNode) value {
	v := a.value(s, e)
	a.Zoned = a.Zoned || v.timestamp()
	return v
}

// read notes all that an expression depends on, and refuses what nothing would announce.
func (a *analysis) read(s *scope, e ast.Node) {
	e.Accept(visitor(func(node ast.Node) bool {
		if comparison, found := clock.Find(node); found {
			a.compareWithClock(s, comparison)
			return false
		}
		if call := a.opaqueCallOf(node); call != nil {
			a.readOpaque(s, call)
			return a.refusal == nil
		}
		switch n := node.(type) {
		case *ast.ColumnNameExpr, *ast.SubqueryExpr, *ast.AggregateFuncExpr:
			a.operand(s, n.(ast.ExprNode))
			return false
		case *ast.IsNullExpr:
			a.value(s, n.Expr)
			return false
		case *ast.PatternInExpr:
			if n.Sel != nil {
				a.in(s, n.Expr, n.Sel, nil, false)
				return false
			}
		case *ast.WindowFuncExpr:
			a.windowFunction(s, n)
			return false
		case *ast.FuncCallExpr:
			a.call(n)
			a.pinBooleans(n, n.FnName.L, n.Args)
		case *ast.VariableExpr, ast.ParamMarkerExpr:
			a.refuse("a variable"+unseen, "write its value out")
		case *ast.MatchAgainst:
			a.refuse("the relevance of MATCH, a function of several rows,"+unseen, "leave that to the search, or use include for other rows")
		case *ast.PositionExpr:
			a.refuse("it orders by a column's number", "use the column's name")
		case *ast.TableNameExpr:
			a.refuse("a sequence"+unseen, "store its value in a column")
		case *ast.DefaultExpr, *ast.ValuesExpr:
			a.refuse("DEFAULT() or VALUES()"+unseen, "write its value out")
		}
		return a.refusal == nil
	}))
}

func (a *analysis) call(call *ast.FuncCallExpr) {
	switch name := call.FnName.L; {
	case clock.IsClock(call):
		a.refuse(strings.ToUpper(name)+"()"+unseen, clock.Fix)
	case slices.Contains(unstableFunctions, name):
		a.refuse(strings.ToUpper(name)+"()"+unseen, "store its value in a column (for time see expires_at, for other tables include)")
	case convertsZone(name):
		a.Zoned = true
	default:
		a.noteFunction(name)
	}
}

func (a *analysis) noteFunction(name string) {
	if !slices.Contains(a.Functions, name) {
		a.Functions = append(a.Functions, name)
	}
}

func (a *analysis) compareWithClock(s *scope, comparison clock.Comparison) {
	found := Comparison{Comparison: comparison}
	for _, test := range comparison.Tests {
		v := a.column(s, test.Column)
		found.Origins = append(found.Origins, v.sources)
		if v.sources == nil && a.Unknown == nil {
			a.refuse("the clock is compared with "+test.Column.Name.Name.O+", which is worked out and not a table's column", clock.Fix)
		} else if test.NeedsDate && !v.temporal.hasDate() && a.Unknown == nil {
			a.refuse("the clock is compared with an expression of "+test.Column.Name.Name.O+", which is no date", clock.Fix)
		}
	}
	for _, other := range comparison.Others {
		a.read(s, other)
	}
	a.Comparisons, a.Zoned = append(a.Comparisons, found), true
}

// refuseOutsideSelect reports whether a function of several rows stands where there is only one.
func (a *analysis) refuseOutsideSelect(s *scope) bool {
	if s.block == nil {
		a.refuse("a function of several rows"+unseen, "put it in a subquery, or use include to bring in other rows")
	}
	return s.block == nil
}

func (a *analysis) aggregate(s *scope, call *ast.AggregateFuncExpr) (v value) {
	if a.refuseOutsideSelect(s) {
		return v
	}
	b, name, rows := s.block, strings.ToLower(call.F), *s
	b.aggregates = append(b.aggregates, call)
	a.pinBooleans(call, name, call.Args)
	for _, argument := range call.Args {
		if name == ast.AggFuncMin || name == ast.AggFuncMax {
			v.sources = a.value(s, argument).sources
		} else {
			a.operand(s, argument)
		}
	}
	if call.Order != nil {
		rows.outputs = nil
		for _, item := range call.Order.Items {
			if _, position := item.Expr.(*ast.PositionExpr); !position {
				a.value(&rows, item.Expr)
			}
		}
	}
	// One that takes only an outer query's columns would group that query.
	own, foreign := a.relationsIn(s, call)
	if foreign && own == nil {
		a.refuse(strings.ToUpper(name)+"() in a subquery takes only columns of the query around it", "move it to that query")
	}
	if name == ast.AggFuncGroupConcat || name == ast.AggFuncJsonArrayagg {
		b.aggregated = append(b.aggregated, own...)
	}
	return v
}

// relationsIn returns those of a scope's relations that an expression may name, and whether it names others.
func (a *analysis) relationsIn(s *scope, e ast.Node) (own []*Relation, foreign bool) {
	if hasSubquery(e) {
		return s.block.relations, false
	}
	e.Accept(visitor(func(node ast.Node) bool {
		if name, ok := node.(*ast.ColumnName); ok {
			for _, f := range a.lookUp(s, name) {
				if slices.Contains(s.block.relations, f.relation) {
					own = append(own, f.relation)
				} else if f.relation != nil {
					foreign = true
				}
			}
		}
		return true
	}))
	return own, foreign
}

func (a *analysis) windowFunction(s *scope, call *ast.WindowFuncExpr) {
	if a.refuseOutsideSelect(s) {
		return
	}
	for _, argument := range call.Args {
		a.operand(s, argument)
	}
	// A window that builds on a named one has that one's partitions.
	if spec := &call.Spec; !spec.OnlyAlias {
		a.window(s, spec)
	}
	if strings.EqualFold(call.Name, ast.WindowFuncRowNumber) && !call.Spec.OnlyAlias && call.Spec.Ref.O == "" && call.Spec.Frame == nil {
		s.block.numberings = append(s.block.numberings, call)
	}
}

func (a *analysis) window(s *scope, spec *ast.WindowSpec) {
	var partition []value
	if spec.PartitionBy != nil {
		partition = a.items(s, spec.PartitionBy.Items)
	}
	if spec.Ref.O == "" {
		s.block.partitions = append(s.block.partitions, partition)
	}
	if spec.OrderBy != nil {
		a.items(s, spec.OrderBy.Items)
	}
	if spec.Frame != nil {
		a.read(s, spec.Frame)
	}
}
