package statement

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// temporal is what kind of time a value is. MySQL converts between the kinds by
// things that no row holds: today's date, the session's zone and its sql_mode.
type temporal int

const (
	// noTime is text, a number or anything else that comes from a row.
	noTime temporal = iota
	nullValue
	literalValue
	// timeOfDay is a TIME.
	timeOfDay
	// wallTime is a DATE or a DATETIME.
	wallTime
	// instant is a TIMESTAMP, or FROM_UNIXTIME: the session's zone decides what it shows.
	instant
)

func (t temporal) hasDate() bool { return t == wallTime || t == instant }

var temporalsOfColumns = map[schema.Kind]temporal{schema.Time: timeOfDay, schema.Date: wallTime, schema.Datetime: wallTime, schema.Timestamp: instant}

var (
	givingTimeOfDay = strings.Fields("current_time curtime maketime sec_to_time time timediff utc_time " + ast.TimeLiteral)
	givingWallTime  = strings.Fields(`convert_tz curdate current_date current_timestamp date from_days last_day localtime localtimestamp
		makedate now sysdate timestamp utc_date utc_timestamp ` + ast.DateLiteral + " " + ast.TimestampLiteral)
	addingInterval = strings.Fields("adddate date_add date_sub subdate")
	// takingDate need a date in their first argument.
	takingDate = strings.Fields(`convert_tz date day dayname dayofmonth dayofweek dayofyear last_day month monthname quarter timestamp
		to_char to_days to_seconds unix_timestamp week weekday weekofyear year yearweek`)
	unitsWithinDay = []ast.TimeUnitType{
		ast.TimeUnitMicrosecond, ast.TimeUnitSecond, ast.TimeUnitMinute, ast.TimeUnitHour, ast.TimeUnitSecondMicrosecond,
		ast.TimeUnitMinuteMicrosecond, ast.TimeUnitMinuteSecond, ast.TimeUnitHourMicrosecond, ast.TimeUnitHourSecond, ast.TimeUnitHourMinute,
	}
	formatWithoutDate   = regexp.MustCompile(`^(?:[^%]|%[fHhIiklprSsT%])*$`)
	comparisonOperators = []opcode.Op{opcode.EQ, opcode.NE, opcode.NullEQ, opcode.LT, opcode.LE, opcode.GT, opcode.GE}
)

// callOf returns the name and the arguments of any kind of function.
func callOf(node ast.Node) (name string, arguments []ast.ExprNode) {
	switch n := node.(type) {
	case *ast.FuncCallExpr:
		return n.FnName.L, n.Args
	case *ast.AggregateFuncExpr:
		return strings.ToLower(n.F), n.Args
	case *ast.WindowFuncExpr:
		return strings.ToLower(n.Name), n.Args
	}
	return "", nil
}

// choices returns the expressions one of which is the node's value, or nil if it works a value out.
func choices(node ast.Node) (results []ast.ExprNode) {
	if n, ok := node.(*ast.CaseExpr); ok {
		results = lists.Map(n.WhenClauses, func(when *ast.WhenClause) ast.ExprNode { return when.Result })
		if n.ElseClause != nil {
			results = append(results, n.ElseClause)
		}
		return results
	}
	name, arguments := callOf(node)
	if len(arguments) == 0 {
		return nil
	}
	switch name {
	case "coalesce", "ifnull", "nvl", "nullif", "greatest", "least":
		return arguments
	case "if", "nvl2":
		return arguments[1:]
	case "any_value", "min", "max", "first_value", "last_value", "nth_value":
		return arguments[:1]
	case "lag", "lead":
		return slices.Concat(arguments[:1], arguments[min(2, len(arguments)):])
	}
	return nil
}

// compared returns the expressions that the node compares with each other, or nil.
func compared(node ast.Node) []ast.ExprNode {
	switch n := node.(type) {
	case *ast.BinaryOperationExpr:
		if slices.Contains(comparisonOperators, n.Op) {
			return []ast.ExprNode{n.L, n.R}
		}
	case *ast.BetweenExpr:
		return []ast.ExprNode{n.Expr, n.Left, n.Right}
	case *ast.CompareSubqueryExpr:
		return []ast.ExprNode{n.L, n.R}
	case *ast.PatternInExpr:
		if n.Sel != nil {
			return []ast.ExprNode{n.Expr, n.Sel}
		}
		return append([]ast.ExprNode{n.Expr}, n.List...)
	case *ast.CaseExpr:
		if n.Value != nil {
			operands := []ast.ExprNode{n.Value}
			for _, when := range n.WhenClauses {
				operands = append(operands, when.Expr)
			}
			return operands
		}
	}
	return nil
}

// operand is one of some values that MySQL converts to one type.
type operand struct {
	temporal
	// node is nil for a column of a subquery that has several.
	node ast.ExprNode
}

// meetings returns, for each column of some rows or single values, the operands that meet there.
func (a *analysis) meetings(expressions []ast.ExprNode) (columns [][]operand) {
	for _, e := range expressions {
		for i, o := range a.operandsOf(unbracketed(e)) {
			if i == len(columns) {
				columns = append(columns, nil)
			}
			columns[i] = append(columns[i], o)
		}
	}
	return columns
}

func (a *analysis) operandsOf(e ast.ExprNode) []operand {
	if row, ok := e.(*ast.RowExpr); ok {
		return lists.FlatMap(row.Values, func(item ast.ExprNode) []operand { return a.operandsOf(unbracketed(item)) })
	}
	if values := a.named[e]; len(values) > 1 {
		return lists.Map(values, func(v value) operand { return operand{temporal: v.temporal} })
	}
	return []operand{{a.temporalOf(e), e}}
}

func temporals(operands []operand) []temporal {
	return lists.Map(operands, func(o operand) temporal { return o.temporal })
}

// commonTemporal returns the kind of a value that may be any of several.
func commonTemporal(kinds ...temporal) temporal {
	common := nullValue
	for _, kind := range kinds {
		switch {
		case kind == nullValue || kind == common:
		case common == nullValue:
			common = kind
		case kind >= timeOfDay && common >= timeOfDay:
			common = wallTime
		default:
			common = noTime
		}
	}
	return common
}

// temporalOf returns the kind of an expression that has been read.
func (a *analysis) temporalOf(e ast.ExprNode) temporal {
	e = unbracketed(e)
	if values := a.named[e]; len(values) == 1 {
		return values[0].temporal
	}
	if call := a.opaqueCallOf(e); call != nil {
		return call.result.temporal
	}
	switch n := e.(type) {
	case ast.ValueExpr:
		if n.GetValue() == nil {
			return nullValue
		}
		return literalValue
	case *ast.FuncCastExpr:
		return map[byte]temporal{mysql.TypeDuration: timeOfDay, mysql.TypeDate: wallTime, mysql.TypeDatetime: wallTime}[n.Tp.GetType()]
	}
	name, arguments := callOf(e)
	kinds := lists.Map(choices(e), a.temporalOf)
	if kinds == nil {
		return a.temporalOfCall(name, arguments)
	}
	// These give a time's type even if they compare it with text.
	if latest := slices.Max(kinds); latest >= timeOfDay && slices.Contains([]string{"greatest", "least", "nullif"}, name) && commonTemporal(kinds...) == noTime {
		return min(latest, wallTime)
	}
	return commonTemporal(kinds...)
}

func (a *analysis) temporalOfCall(name string, arguments []ast.ExprNode) temporal {
	switch {
	case slices.Contains(givingTimeOfDay, name), name == "str_to_date" && showsNoDate(arguments):
		return timeOfDay
	case slices.Contains(givingWallTime, name), name == "str_to_date":
		return wallTime
	case name == "from_unixtime" && len(arguments) == 1:
		return instant
	case name == "timestampadd" && len(arguments) == 3:
		return min(a.temporalOf(arguments[2]), wallTime)
	case (name == "addtime" || name == "subtime" || slices.Contains(addingInterval, name)) && len(arguments) > 0:
		if kind := a.temporalOf(arguments[0]); kind >= timeOfDay {
			return min(kind, wallTime)
		}
	}
	return noTime
}

// showsNoDate reports whether the second argument is a format of hours, minutes and seconds alone.
func showsNoDate(arguments []ast.ExprNode) bool {
	if len(arguments) < 2 {
		return false
	}
	format, literal := unbracketed(arguments[1]).(ast.ValueExpr)
	return literal && formatWithoutDate.MatchString(format.GetString())
}

func withinDay(unit ast.ExprNode) bool {
	n, ok := unit.(*ast.TimeUnitExpr)
	return ok && slices.Contains(unitsWithinDay, n.Unit)
}
