package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/mysql"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/tidemark/tidemark/internal/lists"
)

// classesOfFunctions has the functions whose result is of one class, whatever their arguments.
var classesOfFunctions = func() map[string]class {
	classes := map[string]class{}
	for c, names := range map[class]string{
		integer: `ascii bit_count bit_length char_length character_length crc32 datediff day dayofmonth dayofweek dayofyear extract field find_in_set
			hour inet_aton instr json_depth json_length length locate microsecond minute month octet_length ord period_add period_diff position quarter
			regexp_instr second sign strcmp timestampdiff to_days to_seconds week weekday weekofyear year yearweek
			count row_number rank dense_rank ntile`,
		number: `acos asin atan atan2 cos cot degrees exp ln log log10 log2 pi pow power radians sin sqrt tan time_to_sec unix_timestamp
			st_area st_distance st_distance_sphere st_latitude st_length st_longitude st_x st_y
			sum avg stddev_pop stddev_samp var_pop var_samp cume_dist percent_rank`,
		keyword: `bin bin_to_uuid conv dayname hex inet_ntoa inet6_ntoa json_type md5 monthname oct sha sha1 sha2 soundex st_geohash time_format`,
		shortText: `concat concat_ws date_format elt export_set extractvalue format insert_func json_unquote json_value lcase left lower lpad ltrim make_set
			mid quote regexp_replace regexp_substr repeat replace reverse right rpad rtrim space substr substring substring_index trim ucase upper group_concat`,
		date:     `date from_days last_day makedate ` + ast.DateLiteral,
		datetime: `convert_tz timestamp ` + ast.TimestampLiteral,
	} {
		for name := range strings.FieldsSeq(names) {
			classes[name] = c
		}
	}
	return classes
}()

// givingJSON are the functions that give JSON of any type.
var givingJSON = strings.Fields(`json_array_append json_array_insert json_compact json_extract json_insert json_loose json_merge json_merge_patch
	json_merge_preserve json_normalize json_query json_remove json_replace json_search json_set st_asgeojson`)

// typeOf returns the type of an expression that has been read.
func (a *analysis) typeOf(e ast.ExprNode) Type {
	if isPredicate(e) {
		return ofClass(boolean)
	}
	if call := a.opaqueCallOf(unbracketed(e)); call != nil {
		return call.result.typ
	}
	switch n := unbracketed(e).(type) {
	case *ast.ColumnNameExpr, *ast.SubqueryExpr:
		return a.values[n].typ.passedOn()
	case ast.ValueExpr:
		return typeOfLiteral(n)
	case *ast.BinaryOperationExpr:
		return typeOfArithmetic(n.Op, a.typeOf(n.L), a.typeOf(n.R))
	case *ast.UnaryOperationExpr:
		return typeOfArithmetic(n.Op, a.typeOf(n.V))
	case *ast.SetCollationExpr:
		return ofClass(shortText)
	case *ast.CaseExpr:
		return oneOf(lists.Map(choices(n), a.typeOf)...)
	case *ast.FuncCastExpr:
		return a.typeOfCast(n)
	case *ast.FuncCallExpr, *ast.AggregateFuncExpr, *ast.WindowFuncExpr:
		return a.typeOfCall(callOf(n))
	}
	return Type{}
}

var predicateOperators = []opcode.Op{
	opcode.LogicAnd, opcode.LogicOr, opcode.LogicXor, opcode.Not, opcode.Not2,
	opcode.EQ, opcode.NE, opcode.NullEQ, opcode.LT, opcode.LE, opcode.GT, opcode.GE,
}

// isPredicate reports whether JSON functions write the expression as true or false.
func isPredicate(e ast.ExprNode) bool {
	switch n := unbracketed(e).(type) {
	case *ast.BinaryOperationExpr:
		return slices.Contains(predicateOperators, n.Op)
	case *ast.UnaryOperationExpr:
		return slices.Contains(predicateOperators, n.Op)
	case ast.ValueExpr:
		return mysql.HasIsBooleanFlag(n.GetType().GetFlag())
	case *ast.BetweenExpr, *ast.CompareSubqueryExpr, *ast.ExistsSubqueryExpr, *ast.IsNullExpr, *ast.IsTruthExpr,
		*ast.PatternInExpr, *ast.PatternLikeOrIlikeExpr, *ast.PatternRegexpExpr:
		return true
	}
	return false
}

func typeOfLiteral(literal ast.ValueExpr) Type {
	switch literal.GetValue().(type) {
	case nil:
		return ofClass(nothing)
	case int64:
		return ofClass(integer)
	case uint64:
		return ofClass(unsigned)
	case float64, *driver.MyDecimal:
		return ofClass(number)
	case string:
		return ofClass(shortText)
	}
	return Type{}
}

func typeOfArithmetic(op opcode.Op, operands ...Type) Type {
	switch op {
	case opcode.And, opcode.Or, opcode.Xor, opcode.BitNeg, opcode.LeftShift, opcode.RightShift: // these may also give bytes
		return Type{}
	case opcode.Div:
		return ofClass(number)
	}
	if slices.ContainsFunc(operands, func(t Type) bool { return t.JSON || t.class < boolean || t.class > integer }) {
		return ofClass(number)
	}
	return ofClass(integer)
}

func (a *analysis) typeOfCast(cast *ast.FuncCastExpr) Type {
	switch cast.Tp.GetType() {
	case mysql.TypeJSON:
		if t := a.typeOf(cast.Expr); t.JSON || t.numeric() || t.time() { // text is parsed
			return t.asJSON()
		}
		return Type{JSON: true}
	case mysql.TypeLonglong:
		if mysql.HasUnsignedFlag(cast.Tp.GetFlag()) {
			return ofClass(unsigned)
		}
		return ofClass(integer)
	case mysql.TypeNewDecimal, mysql.TypeFloat, mysql.TypeDouble:
		return ofClass(number)
	case mysql.TypeDate:
		return ofClass(date)
	case mysql.TypeDatetime:
		return ofClass(datetime)
	case mysql.TypeVarString:
		if cast.Tp.GetCharset() != "binary" {
			return ofClass(shortText)
		}
	}
	return Type{}
}

func (a *analysis) typeOfCall(name string, arguments []ast.ExprNode) Type {
	if c, fixed := classesOfFunctions[name]; fixed {
		return ofClass(c)
	}
	types := lists.Map(arguments, a.typeOf)
	first := Type{}
	if len(types) > 0 {
		first = types[0].passedOn()
	}
	switch name {
	case "json_array", "json_arrayagg":
		elements := ofClass(nothing)
		for _, t := range types {
			elements = joined(elements, t)
		}
		return elements.asJSON()
	case "json_object", "json_objectagg":
		return typeOfObject(arguments, types).asJSON()
	case "json_keys":
		return ofClass(shortText).asJSON()
	case "coalesce", "ifnull", "nvl":
		return oneOf(types...)
	case "if", "nvl2":
		return oneOf(types[min(1, len(types)):]...)
	case "nullif", "any_value", "min", "max", "first_value", "last_value", "nth_value":
		return first
	case "lag", "lead":
		return oneOf(append(types[min(2, len(types)):], first)...)
	case "greatest", "least": // these compare JSON as text
		if t := oneOf(types...); !t.JSON {
			return t
		}
	case "abs", "ceil", "ceiling", "floor", "mod", "round", "truncate":
		return typeOfArithmetic(opcode.Plus, types...)
	case "adddate", "date_add", "date_sub", "subdate":
		if first.time() && !first.JSON {
			return ofClass(datetime)
		}
	case "from_unixtime":
		if len(types) == 1 {
			return ofClass(datetime)
		}
		return ofClass(shortText)
	case "convert":
		if first.scalar() && !first.JSON {
			return ofClass(shortText)
		}
	}
	return Type{JSON: slices.Contains(givingJSON, name)}
}

// typeOfObject takes keys and values in turn.
func typeOfObject(arguments []ast.ExprNode, types []Type) Type {
	t, known := ofClass(object), true
	for i := 0; i+1 < len(arguments); i += 2 {
		value := types[i+1]
		t.survivesText, known = t.survivesText && value.survivesText, known && value.class != unknown
		if key, literal := unbracketed(arguments[i]).(ast.ValueExpr); literal && types[i].class == shortText {
			t.members = withMember(t.members, member{key.GetString(), value})
		} else {
			t.class = keyed
		}
	}
	if t.class == keyed {
		t.members = nil
		if !known { // it may nest deeper than the index allows
			t.class = unknown
		}
	}
	return t
}
