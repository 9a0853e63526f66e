package clock

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
)

// course is what an expression of the clock does within a quarter of an hour. In every zone,
// hours and days begin, and the clocks are put forward or back, only when such a quarter begins.
type course int

const (
	// erratic values may turn round at any second.
	erratic course = iota
	// monotonic values go one way.
	monotonic
	// aligned values are times whose own quarters begin with the clock's.
	aligned
	// steady values stand still.
	steady
)

var (
	dateClocks = strings.Fields("curdate current_date utc_date")
	// These keep nothing finer than the hour.
	coarseFunctions = strings.Fields("date year last_day to_days hour day dayofmonth dayofweek dayofyear weekday week weekofyear yearweek month quarter")
	// These give a time in another form.
	convertingFunctions = strings.Fields("time time_to_sec timestamp unix_timestamp from_unixtime")

	monthUnits = []ast.TimeUnitType{ast.TimeUnitMonth, ast.TimeUnitQuarter, ast.TimeUnitYear, ast.TimeUnitYearMonth}
	hourUnits  = []ast.TimeUnitType{ast.TimeUnitHour, ast.TimeUnitDay, ast.TimeUnitDayHour, ast.TimeUnitWeek}

	showsMinutes = regexp.MustCompile(`%[isSfTr]`)
	// sortsByTime matches the formats of a date and time that run from the year downwards.
	sortsByTime = regexp.MustCompile(`^%Y-?%m-?%d ?(%T|%H:?%i(:?(%[sS]|00))?)$`)
)

// courseOf is for a node that analyse accepts, or a part of one.
func courseOf(node ast.ExprNode) course {
	switch n := node.(type) {
	case *ast.ParenthesesExpr:
		return courseOf(n.Expr)
	case *ast.UnaryOperationExpr:
		return courseOfArithmetic(n.Op, n.V)
	case *ast.BinaryOperationExpr:
		return courseOfArithmetic(n.Op, n.L, n.R)
	case *ast.FuncCastExpr:
		inner := courseOf(n.Expr)
		if inner == steady || inner == aligned && n.Tp.String() == "date" {
			return steady
		} else if inner != aligned && castsToTime(n) {
			return erratic
		}
		return min(inner, monotonic)
	case *ast.FuncCallExpr:
		return courseOfCall(n)
	}
	return steady
}

// moving returns the course of the one operand that is not steady, and its place. Two may pull against each other.
func moving(operands []ast.ExprNode) (_ course, at int) {
	courses := lists.Map(operands, courseOf)
	moves := func(c course) bool { return c != steady }
	at = slices.IndexFunc(courses, moves)
	switch {
	case at < 0:
		return steady, at
	case slices.ContainsFunc(courses[at+1:], moves):
		return erratic, at
	}
	return courses[at], at
}

func courseOfArithmetic(op opcode.Op, operands ...ast.ExprNode) course {
	switch c, _ := moving(operands); {
	case c == steady:
		return steady
	case op == opcode.Mod:
		return erratic
	default:
		return min(c, monotonic)
	}
}

func courseOfCall(call *ast.FuncCallExpr) course {
	name := call.FnName.L
	if slices.Contains(dateClocks, name) {
		return steady
	} else if IsClock(call) {
		return aligned
	}
	argument, at := moving(call.Args)
	timeAt := map[string]int{"extract": 1, "timestampadd": 2}[name]
	switch {
	case argument == steady:
		return steady
	case argument == erratic || at != timeAt:
		return erratic
	case name == "date_format" || name == "from_unixtime" && len(call.Args) > 1:
		return courseOfFormat(argument, call.Args[len(call.Args)-1])
	case argument == aligned:
		return courseOverAligned(call)
	case hasUnit(call, monthUnits) || name == "unix_timestamp" || name == "from_unixtime" || !slices.Contains(risingFunctions, name):
		return erratic // it may turn round in the middle of one of the clock's quarters
	}
	return monotonic
}

func courseOverAligned(call *ast.FuncCallExpr) course {
	name, wholeHours := call.FnName.L, hasUnit(call, monthUnits) || hasUnit(call, hourUnits)
	switch {
	case slices.Contains(coarseFunctions, name), name == "extract" && wholeHours:
		return steady
	case wholeHours, slices.Contains(convertingFunctions, name) && len(call.Args) == 1:
		return aligned
	case slices.Contains(risingFunctions, name), name == "convert_tz":
		return monotonic
	}
	return erratic
}

func courseOfFormat(time course, format ast.ExprNode) course {
	literal, isLiteral := format.(ast.ValueExpr)
	switch {
	case !isLiteral || time != aligned:
		return erratic
	case !showsMinutes.MatchString(literal.GetString()):
		return steady
	case sortsByTime.MatchString(literal.GetString()):
		return monotonic
	}
	return erratic
}

func hasUnit(call *ast.FuncCallExpr, units []ast.TimeUnitType) bool {
	return slices.ContainsFunc(call.Args, func(argument ast.ExprNode) bool {
		unit, isUnit := argument.(*ast.TimeUnitExpr)
		return isUnit && slices.Contains(units, unit.Unit)
	})
}

func castsToTime(cast *ast.FuncCastExpr) bool {
	return strings.HasPrefix(cast.Tp.String(), "time(") || cast.Tp.String() == "time"
}
