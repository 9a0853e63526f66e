package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// Some columns matter only through expressions over their own row, which MySQL can evaluate on the row's images.
// Whatever is not found to be such an expression makes its columns matter whole.

// maxRowTests is how many expressions of one text are looked into. It keeps a long text from taking quadratic time.
const maxRowTests = 200

// rowTests is what the reading of a text gathers for findRowTests.
type rowTests struct {
	// touches counts the places that read each column of a table.
	touches map[*field]int
	// meanings has what a name was found to mean, each time that it was read.
	meanings map[*ast.ColumnNameExpr][]*field
	// filters are the parts of an ON or WHERE that a row has no effect unless it passes.
	// joiners are the ANDs between the parts.
	filters, joiners map[ast.ExprNode]bool
	tried            int
}

func newRowTests() rowTests {
	return rowTests{
		touches: map[*field]int{}, meanings: map[*ast.ColumnNameExpr][]*field{}, filters: map[ast.ExprNode]bool{}, joiners: map[ast.ExprNode]bool{},
	}
}

// noteFilters finds the parts of a condition that can filter one relation. It runs once the condition has been read.
func (a *analysis) noteFilters(s *scope, e ast.ExprNode, within *reach) {
	if e == nil {
		return
	}
	e = unbracketed(e)
	if and, is := e.(*ast.BinaryOperationExpr); is && and.Op == opcode.LogicAnd {
		a.rows.joiners[e] = true
		a.noteFilters(s, and.L, within)
		a.noteFilters(s, and.R, within)
		return
	}
	names := namesIn(e)
	if len(names) == 0 {
		return
	}
	f := a.meaningOf(names[0])
	if f == nil || !slices.Contains(within.relations, f.relation) || !slices.Contains(s.relations, f.relation) {
		return
	}
	// Without a row that fails, an outer join may give a row of NULLs, which must fail too.
	if len(f.nulledBy(within.relations)) == 0 || len(nullTest{a, s, within.relations}.fails(e)) > 0 {
		a.rows.filters[e] = true
	}
}

func namesIn(e ast.Node) (names []*ast.ColumnNameExpr) {
	e.Accept(visitor(func(node ast.Node) bool {
		if name, is := node.(*ast.ColumnNameExpr); is {
			names = append(names, name)
		}
		_, subquery := node.(*ast.SubqueryExpr)
		return !subquery
	}))
	return names
}

// meaningOf returns the field of a relation that a name means, or nil unless that is certain.
func (a *analysis) meaningOf(name *ast.ColumnNameExpr) *field {
	found := a.rows.meanings[name]
	if len(found) == 0 || found[0].relation == nil || slices.ContainsFunc(found, func(f *field) bool { return f != found[0] }) {
		return nil
	}
	return found[0]
}

// rowOf returns the column that a field is. For a derived table's, the rows that fail a condition
// on the field must be such that they could as well be missing from the table.
func rowOf(f *field) (Origin, bool) {
	origin, exact := f.origin()
	return origin, exact && f.relation.holds(origin.Use) && len(f.limits) == 1 && f.limits[0].Origin == origin && !f.limits[0].merged
}

// findRowTests tells each use how its columns matter. It runs once a whole tree has been read.
func (a *analysis) findRowTests(tree ast.Node) {
	tree.Accept(visitor(func(node ast.Node) bool {
		e, isExpression := node.(ast.ExprNode)
		return !isExpression || !a.addRowTest(e)
	}))
	for f, untested := range a.rows.touches {
		if untested > 0 {
			f.relation.use.Read(f.sources[0].Column)
		}
	}
}

// addRowTest reports whether the expression has become a test.
func (a *analysis) addRowTest(e ast.ExprNode) bool {
	isCondition := a.rows.filters[e] && a.isInteger(e)
	if !isCondition && !isCoarse(e) || a.rows.joiners[e] || a.rows.tried == maxRowTests {
		return false
	}
	a.rows.tried++
	names := namesIn(e)
	fields := lists.Map(names, a.meaningOf)
	if len(fields) == 0 || slices.Contains(fields, nil) {
		return false
	}
	first, _ := rowOf(fields[0])
	var columns schema.Key
	for _, f := range fields {
		origin, exact := rowOf(f)
		if !exact || origin.Use != first.Use || f.relation != fields[0].relation {
			return false
		}
		columns = append(columns, origin.Column)
	}
	sql, faithful := a.overImages(e, first.Use.Table, names, columns)
	switch {
	case !faithful:
		return false
	case isCondition:
		first.Use.Require(watch.Expression{SQL: sql, Columns: columns})
	default:
		first.Use.ReadValue(watch.Expression{SQL: sql, Columns: columns})
	}
	for i, f := range fields {
		a.rows.touches[f] -= len(a.rows.meanings[names[i]])
	}
	return true
}

var (
	// testingFunctions give a whole number that is mostly taken for true or false.
	testingFunctions = strings.Fields("find_in_set instr isnull json_contains json_contains_path json_memberof json_overlaps json_valid locate regexp_like")
	// coarseFunctions give one result for many arguments, and have no more digits than they show.
	coarseFunctions = strings.Fields("ceil ceiling date floor json_extract json_length json_unquote left month round sign truncate year")
)

// isInteger reports whether a condition gives a whole number. MySQL rounds a fraction in some clauses and not in others.
func (a *analysis) isInteger(e ast.ExprNode) bool {
	switch n := e.(type) {
	case *ast.ColumnNameExpr:
		return a.meaningOf(n).comesFrom(func(c *schema.Column) bool { return c.Kind == schema.Integer || c.Kind == schema.Bit })
	case *ast.BinaryOperationExpr:
		return n.Op == opcode.And || isPredicate(e)
	case *ast.FuncCallExpr:
		return slices.Contains(testingFunctions, n.FnName.L)
	}
	return isPredicate(e)
}

// isCoarse reports whether many changes leave an expression's value as it was. Testing any other would seldom spare a read.
func isCoarse(e ast.ExprNode) bool {
	switch n := e.(type) {
	case *ast.ParenthesesExpr, ast.ValueExpr:
		return false
	case *ast.BinaryOperationExpr:
		return n.Op == opcode.And || n.Op == opcode.IntDiv || isPredicate(e)
	case *ast.CaseExpr:
		return n.Value != nil && all(choices(n), isLiteral)
	case *ast.FuncCallExpr:
		if n.FnName.L == ast.Least || n.FnName.L == ast.Greatest {
			return all(n.Args, func(argument ast.ExprNode) bool { return isLiteral(argument) || isName(argument) })
		}
		return slices.Contains(testingFunctions, n.FnName.L) || slices.Contains(coarseFunctions, n.FnName.L)
	}
	return isPredicate(e)
}

func all(expressions []ast.ExprNode, is func(ast.ExprNode) bool) bool {
	return !slices.ContainsFunc(expressions, func(e ast.ExprNode) bool { return !is(e) })
}

func isLiteral(e ast.ExprNode) bool {
	_, is := unbracketed(e).(ast.ValueExpr)
	return is
}

func isName(e ast.ExprNode) bool {
	_, is := unbracketed(e).(*ast.ColumnNameExpr)
	return is
}
