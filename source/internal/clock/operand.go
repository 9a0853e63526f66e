package clock

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/format"
	"github.com/pingcap/tidb/pkg/parser/opcode"
)

// reversed has the function that takes away the interval that another adds.
var reversed = map[string]string{"date_add": "DATE_SUB", "adddate": "DATE_SUB", "date_sub": "DATE_ADD", "subdate": "DATE_ADD"}

// testOf returns the test of `operand op clock`. The operand is a bare column, or one of two forms that ranges of
// time often end in: IFNULL(column, a literal or the same clock), and column + INTERVAL of a fixed length.
func testOf(operand ast.ExprNode, op opcode.Op, clock ast.ExprNode) (t Test, found bool) {
	t = Test{Column: asColumn(operand), op: op, value: analyse(clock)}
	call, called := unbracketed(operand).(*ast.FuncCallExpr)
	if t.value == nil || !called || call.Schema.L != "" || len(call.Args) < 2 {
		return t, t.value != nil && t.Column != nil
	}
	t.Column, t.NeedsDate = asColumn(call.Args[0]), true
	literal, isLiteral := unbracketed(call.Args[1]).(ast.ValueExpr)
	_, isVariable := call.Args[1].(ast.ParamMarkerExpr)
	// The operand is worked out on the session's clocks.
	t.value.calendar = true
	switch name := call.FnName.L; {
	case t.Column == nil || isVariable || t.value.cyclic || !isTime(unbracketed(clock)):
	case (name == ast.Coalesce || name == ast.Ifnull) && len(call.Args) == 2 && isLiteral:
		t.fallback = restored(literal)
		return t, literal.GetString() != ""
	case (name == ast.Coalesce || name == ast.Ifnull) && len(call.Args) == 2 && restored(call.Args[1]) == restored(clock):
		same := analyse(call.Args[1])
		if same != nil {
			t.value.zoned = append(t.value.zoned, same.zoned...)
		}
		return t, same != nil
	case reversed[name] != "" && len(call.Args) == 3 && isLiteral:
		unit, is := call.Args[2].(*ast.TimeUnitExpr)
		t.moved = func(value string) string {
			return fmt.Sprintf("%s(%s, INTERVAL %s %s)", reversed[name], value, restored(literal), unit.Unit)
		}
		return t, is && !slices.Contains(monthUnits, unit.Unit)
	}
	return t, false
}

// testOfHalfFixed returns the test of a clock BETWEEN a literal and a column, in either order.
func testOfHalfFixed(between *ast.BetweenExpr) (t Test, found bool) {
	fixed, operand, op := between.Left, between.Right, opcode.GE
	if _, is := unbracketed(operand).(ast.ValueExpr); is {
		fixed, operand, op = operand, fixed, opcode.LE
	}
	literal, is := unbracketed(fixed).(ast.ValueExpr)
	if !is || literal.GetString() == "" {
		return t, false
	}
	// The literal would not move with an interval.
	if t, found = testOf(operand, op, between.Expr); !found || t.moved != nil || t.value.cyclic || !isTime(unbracketed(between.Expr)) {
		return t, false
	}
	t.otherEnd, t.NeedsDate, t.value.calendar = restored(literal), true, true
	return t, true
}

func unbracketed(e ast.ExprNode) ast.ExprNode {
	if bracketed, ok := e.(*ast.ParenthesesExpr); ok {
		return unbracketed(bracketed.Expr)
	}
	return e
}

func asColumn(e ast.ExprNode) *ast.ColumnNameExpr {
	column, _ := unbracketed(e).(*ast.ColumnNameExpr)
	return column
}

const restoreFlags = format.DefaultRestoreFlags | format.RestoreStringEscapeBackslash | format.RestoreStringWithoutCharset

// restored returns the SQL of a tree, or "" if the parser cannot print it.
func restored(e ast.ExprNode) string {
	var text strings.Builder
	if e.Restore(format.NewRestoreCtx(restoreFlags, &text)) != nil {
		return ""
	}
	return text.String()
}
