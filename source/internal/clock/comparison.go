// Package clock follows the passing of time. A column that is compared with the clock
// changes the comparison's value at a known instant, so each tick names a range of the
// column whose rows count as changed.
package clock

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
)

var (
	localClocks = strings.Fields("now sysdate curdate curtime current_date current_time current_timestamp localtime localtimestamp")
	utcClocks   = strings.Fields("utc_date utc_time utc_timestamp")
	// As their argument rises, these never fall. The first four add time, and need no calendar for it.
	risingFunctions = strings.Fields(`date_add date_sub adddate subdate timestampadd addtime subtime
		date timestamp year yearweek last_day to_days to_seconds unix_timestamp from_unixtime floor ceil ceiling round`)
	// These may fall too.
	cyclicFunctions = strings.Fields(`time hour minute day dayofmonth dayofweek dayofyear weekday week weekofyear month quarter extract
		date_format str_to_date makedate concat time_to_sec convert_tz`)
)

// Fix is the way out for any other use of the clock.
const Fix = "compare it with a bare column, as in created_at > NOW() - INTERVAL 30 DAY, use expires_at, or work the value out in your search"

// IsClock reports whether a call reads the clock.
func IsClock(call *ast.FuncCallExpr) bool {
	return IsClockName(call.FnName.L) || call.FnName.L == "unix_timestamp" && len(call.Args) == 0
}

// IsClockName reports whether every call of the function reads the clock.
func IsClockName(name string) bool {
	return slices.Contains(localClocks, name) || slices.Contains(utcClocks, name)
}

// Comparison is columns that are compared with expressions of the clock alone.
type Comparison struct {
	Tests []Test
	// Others are the operands that are neither such a column nor such an expression.
	Others []ast.ExprNode
}

// Test is `Column Op` an expression of the clock.
type Test struct {
	Column *ast.ColumnNameExpr
	// NeedsDate is set if the test holds only for a DATE, a DATETIME or a TIMESTAMP.
	NeedsDate bool
	op        opcode.Op
	value     *expression
	// fallback is the literal that is compared where the column is NULL, and otherEnd one that is compared in every row. Each may be "".
	fallback, otherEnd string
	// moved, unless it is nil, moves to the clock's side an interval that is added to the column.
	moved func(value string) string
}

// Find returns the comparison that node is, if it compares only columns with the clock.
func Find(node ast.Node) (c Comparison, found bool) {
	type pair struct {
		left  ast.ExprNode
		op    opcode.Op
		right ast.ExprNode
	}
	var pairs []pair
	switch n := node.(type) {
	case *ast.BinaryOperationExpr:
		if _, compares := mirrored[n.Op]; compares {
			pairs = []pair{{n.L, n.Op, n.R}}
		}
	case *ast.BetweenExpr:
		if test, is := testOfHalfFixed(n); is {
			return Comparison{Tests: []Test{test}}, true
		}
		pairs = []pair{{n.Expr, opcode.GE, n.Left}, {n.Expr, opcode.LE, n.Right}}
	}
	for _, p := range pairs {
		test, is := testOf(p.left, p.op, p.right)
		if !is {
			test, is = testOf(p.right, mirrored[p.op], p.left)
		}
		if is {
			c.Tests = append(c.Tests, test)
		} else {
			c.Others = append(c.Others, p.left, p.right)
		}
	}
	return c, len(c.Tests) > 0
}

var mirrored = map[opcode.Op]opcode.Op{
	opcode.LT: opcode.GT, opcode.LE: opcode.GE, opcode.GT: opcode.LT, opcode.GE: opcode.LE,
	opcode.EQ: opcode.EQ, opcode.NE: opcode.NE, opcode.NullEQ: opcode.NullEQ,
}

// expression is a value that depends on the clock and on nothing else.
type expression struct {
	node ast.ExprNode
	// zoned are the calls whose value depends on the session's zone.
	zoned  []*ast.FuncCallExpr
	clocks int
	// local is set if some clock is not one of the UTC_ functions.
	local bool
	// calendar is set if the value depends on where a day or a month begins.
	calendar bool
	// months: adding months can go back a day, as from 30 March to 31 March less a month.
	months bool
	// cyclic: the value can go back by any amount.
	cyclic  bool
	foreign bool
}

// analyse returns nil unless node is such an expression.
func analyse(node ast.ExprNode) *expression {
	e := &expression{node: node}
	node.Accept(e)
	if e.foreign || e.clocks == 0 {
		return nil
	}
	e.cyclic = e.cyclic || e.clocks > 1
	e.calendar = e.calendar || e.months || e.cyclic
	return e
}

// Enter implements ast.Visitor.
func (e *expression) Enter(node ast.Node) (ast.Node, bool) {
	switch n := node.(type) {
	case ast.ParamMarkerExpr:
		e.foreign = true
	case ast.ValueExpr, *ast.ParenthesesExpr, *ast.UnaryOperationExpr:
	case *ast.TimeUnitExpr:
		e.months = e.months || slices.Contains(monthUnits, n.Unit)
	case *ast.FuncCastExpr:
		e.calendar = true
		e.cyclic = e.cyclic || castsToTime(n)
	case *ast.BinaryOperationExpr:
		e.foreign = e.foreign || !slices.Contains([]opcode.Op{opcode.Plus, opcode.Minus, opcode.Mul, opcode.Div, opcode.IntDiv, opcode.Mod}, n.Op)
		e.cyclic = e.cyclic || n.Op == opcode.Mod
		// Arithmetic reads a time as the number that its digits form.
		e.calendar = e.calendar || isTime(n.L) || isTime(n.R)
	case *ast.FuncCallExpr:
		e.enterCall(n)
	default:
		e.foreign = true
	}
	return node, e.foreign
}

func isTime(e ast.ExprNode) bool {
	call, ok := e.(*ast.FuncCallExpr)
	return ok && call.FnName.L != "unix_timestamp"
}

func (e *expression) enterCall(call *ast.FuncCallExpr) {
	name := call.FnName.L
	switch rising := slices.Index(risingFunctions, name); {
	case call.Schema.L != "":
		e.foreign = true
	case IsClock(call):
		e.clocks++
		e.local = e.local || !slices.Contains(utcClocks, name)
		e.calendar = e.calendar || strings.HasSuffix(name, "date") && name != "sysdate"
		e.cyclic = e.cyclic || strings.HasSuffix(name, "time") && name != "localtime"
		e.zoned = append(e.zoned, call)
	case name == "unix_timestamp" || name == "from_unixtime":
		e.cyclic = e.cyclic || len(call.Args) > 1
		e.zoned = append(e.zoned, call)
	case rising >= 0:
		e.calendar = e.calendar || rising >= 4
	case slices.Contains(cyclicFunctions, name):
		e.cyclic = true
	default:
		e.foreign = true
	}
}

// Leave implements ast.Visitor.
func (e *expression) Leave(node ast.Node) (ast.Node, bool) { return node, true }
