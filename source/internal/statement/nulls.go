package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// outerJoin is a LEFT or RIGHT JOIN. If the rows that it fills with NULLs can have no effect,
// it is an inner join in all but name, and its ON reaches the preserved side too.
type outerJoin struct {
	// supplied is the NULL-supplied side.
	supplied []*Relation
	// rejected is set if a later condition fails for each row that the join fills with NULLs.
	rejected bool
	// rejectedBy are the supplied sides of later outer joins whose ON fails for such rows. That
	// counts only if the later join is itself an inner one, since it would otherwise keep them.
	rejectedBy [][]*Relation
}

// supplyNulls notes an outer join, once its own condition has been read.
func supplyNulls(supplied []*Relation) {
	join := &outerJoin{supplied: supplied}
	for _, r := range supplied {
		r.nullable, r.outerJoins = true, append(r.outerJoins, join)
	}
}

// required reports whether no document comes from a row in which an outer join's supplied side is NULL.
func required(supplied []*Relation, root *watch.Use) bool {
	seen := map[*outerJoin]bool{}
	for sides := [][]*Relation{supplied}; len(sides) > 0; sides = sides[1:] {
		side := sides[0]
		if slices.ContainsFunc(side, func(r *Relation) bool { return r.holds(root) }) {
			return true
		}
		for _, join := range lists.FlatMap(side, func(r *Relation) []*outerJoin { return r.outerJoins }) {
			if seen[join] || !slices.Equal(join.supplied, side) {
				continue
			}
			if join.rejected {
				return true
			}
			seen[join], sides = true, append(sides, join.rejectedBy...)
		}
	}
	return false
}

// noteCondition takes from an ON or a WHERE what matters beyond its own edges.
func (a *analysis) noteCondition(s *scope, e ast.ExprNode, within *reach) {
	if e == nil {
		return
	}
	within.reject(func(among []*Relation) []*outerJoin { return nullTest{a, s, among}.fails(e) })
	a.noteEqualities(s, e, within)
	s.block.constants = append(s.block.constants, a.constantsIn(s, e, within.relations)...)
	a.noteFilters(s, e, within)
}

// noteUsing is noteCondition for a pair of columns in USING.
func noteUsing(in *block, x, y *field, within *reach) {
	within.reject(func(among []*Relation) []*outerJoin { return slices.Concat(x.nulledBy(among), y.nulledBy(among)) })
	in.noteEquality(x, y, within)
}

// reject marks the outer joins for whose NULLs a condition fails. failing gives those that supply some of the relations.
func (r *reach) reject(failing func(among []*Relation) []*outerJoin) {
	for _, join := range failing(r.relations) {
		join.rejected = true
	}
	for _, join := range failing(r.preserved) {
		join.rejectedBy = append(join.rejectedBy, r.relations)
	}
}

// nulledBy returns the outer joins so far that make the field NULL, if it is of one of the relations.
// A join inside a derived table counts where an equality would pass into that table.
func (f *field) nulledBy(among []*Relation) []*outerJoin {
	if !slices.Contains(among, f.relation) {
		return nil
	}
	return slices.Concat(f.relation.outerJoins, lists.FlatMap(f.limits, func(l limit) []*outerJoin { return l.outerJoins }))
}

var (
	// strictOperators and strictFunctions give NULL if any operand is NULL.
	strictOperators = []opcode.Op{
		opcode.EQ, opcode.NE, opcode.LT, opcode.LE, opcode.GT, opcode.GE, opcode.LogicXor,
		opcode.Plus, opcode.Minus, opcode.Mul, opcode.Div, opcode.IntDiv, opcode.Mod, opcode.And, opcode.Or, opcode.Xor,
	}
	strictFunctions = strings.Fields(`abs ceil ceiling floor round char_length length concat lower upper lcase ucase left right substr substring
		substring_index trim ltrim rtrim instr locate find_in_set date year month datediff date_add date_sub
		json_contains json_extract json_memberof json_overlaps json_unquote`)
)

// nullTest works out what an expression gives for the rows that outer joins fill with NULLs.
// Whatever it does not know may be true for them.
type nullTest struct {
	*analysis
	scope *scope
	among []*Relation
}

// fails returns the outer joins for whose NULLs a condition is false or NULL.
func (t nullTest) fails(e ast.ExprNode) []*outerJoin {
	switch n := unbracketed(e).(type) {
	case *ast.BinaryOperationExpr:
		switch n.Op {
		case opcode.LogicAnd:
			return slices.Concat(t.fails(n.L), t.fails(n.R))
		case opcode.LogicOr:
			return inBoth(t.fails(n.L), t.fails(n.R))
		case opcode.EQ:
			return slices.Concat(t.nullInRow(n.L), t.nullInRow(n.R))
		}
	case *ast.IsNullExpr:
		if n.Not {
			return t.null(n.Expr)
		}
	case *ast.IsTruthExpr:
		if !n.Not {
			return t.null(n.Expr)
		}
	case *ast.UnaryOperationExpr:
		if test, is := unbracketed(n.V).(*ast.IsNullExpr); is && !test.Not && (n.Op == opcode.Not || n.Op == opcode.Not2) {
			return t.null(test.Expr)
		}
	case *ast.BetweenExpr:
		if !n.Not {
			return t.null(n.Expr, n.Left, n.Right)
		}
	case *ast.PatternInExpr:
		if !n.Not {
			return t.nullInRow(n.Expr)
		}
	case *ast.CompareSubqueryExpr:
		if !n.All && slices.Contains(strictOperators, n.Op) {
			return t.null(n.L)
		}
	}
	return t.null(e)
}

func (t nullTest) nullInRow(e ast.ExprNode) []*outerJoin {
	if row, is := unbracketed(e).(*ast.RowExpr); is {
		return t.null(row.Values...)
	}
	return t.null(e)
}

// null returns the outer joins whose NULLs make one of the expressions NULL.
func (t nullTest) null(expressions ...ast.ExprNode) []*outerJoin {
	return lists.FlatMap(expressions, t.nullOf)
}

func (t nullTest) nullOf(e ast.ExprNode) []*outerJoin {
	switch n := unbracketed(e).(type) {
	case *ast.ColumnNameExpr:
		if found := t.lookUp(t.scope, n.Name); len(found) == 1 {
			return found[0].nulledBy(t.among)
		}
	case *ast.BinaryOperationExpr:
		if slices.Contains(strictOperators, n.Op) {
			return t.null(n.L, n.R)
		} else if n.Op == opcode.LogicAnd || n.Op == opcode.LogicOr {
			return inBoth(t.null(n.L), t.null(n.R))
		}
	case *ast.UnaryOperationExpr:
		return t.null(n.V)
	case *ast.BetweenExpr:
		return t.null(n.Expr)
	case *ast.PatternInExpr:
		if n.Sel == nil { // NULL NOT IN a subquery with no rows is true
			return t.null(n.Expr)
		}
	case *ast.PatternLikeOrIlikeExpr:
		return t.null(n.Expr, n.Pattern)
	case *ast.PatternRegexpExpr:
		return t.null(n.Expr, n.Pattern)
	case *ast.FuncCastExpr:
		return t.null(n.Expr)
	case *ast.SetCollationExpr:
		return t.null(n.Expr)
	case *ast.FuncCallExpr:
		if slices.Contains(strictFunctions, n.FnName.L) {
			return t.null(n.Args...)
		}
	}
	return nil
}

func inBoth(x, y []*outerJoin) []*outerJoin {
	return lists.Filter(x, func(join *outerJoin) bool { return slices.Contains(y, join) })
}
