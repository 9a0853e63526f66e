package statement

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	driver "github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/rowimage"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// imageFunctions give the same for a column as for its value in a derived table, in any time zone.
var imageFunctions = slices.Concat(testingFunctions, coarseFunctions, []string{ast.DateLiteral, ast.TimeLiteral, ast.TimestampLiteral}, strings.Fields(`
	abs coalesce greatest if ifnull least mod nullif ascii char_length character_length concat concat_ws field hex lcase length lower ltrim mid
	replace right rtrim strcmp substr substring substring_index trim ucase unhex upper
	date_add date_sub datediff day dayofmonth dayofweek hour minute quarter timestampdiff weekday json_quote json_value`))

// timeWithOffset is a literal that MySQL moves to the session's zone.
var timeWithOffset = regexp.MustCompile(`:\d\d(\.\d*)?\s*[+-]\d\d?:\d\d\s*$`)

// overImages returns an expression as it must be written over package rowimage's table, in a UTC session.
// names are the columns in it. It fails unless that is sure to give what the expression gives over the row.
func (a *analysis) overImages(e ast.ExprNode, t *schema.Table, names []*ast.ColumnNameExpr, columns schema.Key) (sql string, faithful bool) {
	uses := imageUses{columnOf: map[ast.ExprNode]*schema.Column{}, nullTested: map[ast.ExprNode]bool{}, compared: map[ast.ExprNode]bool{}, zoned: a.Zone != nil}
	for i, name := range names {
		uses.columnOf[name] = columns[i]
	}
	uses.truth(e)
	e.Accept(visitor(uses.enter))
	if uses.unknown {
		return "", false
	}
	first, last, found := a.extentOf(e)
	if !found {
		return "", false
	}
	var edits []sqltext.Edit
	var instant *schema.Column
	for i, name := range names {
		c, from := columns[i], a.tokens.At(name.OriginTextPosition())
		to, value := a.tokens.EndOfName(from), conn.Identifier(c.Name)
		switch fidelity := rowimage.FidelityOf(c); {
		case from < first || to > last || !strings.EqualFold(a.tokens[to].Name(), name.Name.Name.O):
			return "", false
		case fidelity == rowimage.None || t.VirtualExpression(c, a.MariaDB) != "": // the log has what the writer's session made of it
			return "", false
		case uses.nullTested[name]:
		case fidelity != rowimage.Exact && !uses.compared[name]:
			return "", false
		case c.Kind == schema.Timestamp && (instant != nil && instant != c && a.Zone != nil || a.mayHaveOwnZone()):
			return "", false // two instants are compared as such, even in an hour that the zone repeats
		case c.Kind == schema.Timestamp && a.Zone != nil:
			instant, value = c, a.Zone.Wall(value)
		}
		edits = append(edits, sqltext.Edit{Start: a.tokens[from].Start, End: a.tokens[to].End(), Text: " " + value + " "})
	}
	return sqltext.Apply(a.SQL[:a.tokens[last].End()], edits)[a.tokens[first].Start:], true
}

// mayHaveOwnZone reports whether the text may see instants in the zone of a field that it reads, and not in the application's.
func (a *analysis) mayHaveOwnZone() bool {
	return slices.ContainsFunc(a.Reads, func(name string) bool {
		return slices.ContainsFunc(named(a.over.fields, name), func(f *field) bool {
			return f.comesFrom(func(c *schema.Column) bool { return c.Kind == schema.Datetime || c.Kind == schema.Date })
		})
	})
}

// imageUses finds how an expression uses its columns.
type imageUses struct {
	columnOf map[ast.ExprNode]*schema.Column
	zoned    bool
	// nullTested are the names that are only tested for NULL. compared are those that meet only literals
	// which mean the same beside the column as beside the text or number that stands in for it.
	nullTested, compared map[ast.ExprNode]bool
	// unknown is set if it has anything that is not known to depend on the values alone.
	unknown bool
}

func (u *imageUses) enter(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.ParenthesesExpr, *ast.ColumnNameExpr, *ast.ColumnName, *ast.CaseExpr, *ast.WhenClause, *ast.RowExpr, *ast.FuncCastExpr,
		*ast.SetCollationExpr, *ast.PatternRegexpExpr, *ast.TimeUnitExpr, *ast.TrimDirectionExpr:
	case *driver.ValueExpr:
		u.unknown = u.unknown || u.zoned && timeWithOffset.MatchString(n.GetString())
	case *ast.FuncCallExpr:
		u.unknown = u.unknown || !slices.Contains(imageFunctions, n.FnName.L)
	case *ast.IsNullExpr:
		u.nullTested[unbracketed(n.Expr)] = true
	case *ast.IsTruthExpr:
		u.truth(n.Expr)
	case *ast.UnaryOperationExpr:
		if isPredicate(n) {
			u.truth(n.V)
		}
	case *ast.BinaryOperationExpr:
		if n.Op == opcode.LogicAnd || n.Op == opcode.LogicOr {
			u.truth(n.L, n.R)
		}
		u.compare(compared(n), n.Op == opcode.EQ || n.Op == opcode.NE || n.Op == opcode.NullEQ)
	case *ast.BetweenExpr:
		u.compare(compared(n), false)
	case *ast.PatternInExpr:
		u.compare(compared(n), true)
	case *ast.PatternLikeOrIlikeExpr:
		if c := u.columnOf[unbracketed(n.Expr)]; c != nil && rowimage.FidelityOf(c) == rowimage.AsText {
			u.compared[unbracketed(n.Expr)] = true
		}
	default:
		u.unknown = true
	}
	return !u.unknown
}

// truth notes expressions that are taken for true or false.
func (u *imageUses) truth(expressions ...ast.ExprNode) {
	for _, e := range expressions {
		if c := u.columnOf[unbracketed(e)]; c != nil && c.Kind == schema.Bit {
			u.compared[unbracketed(e)] = true
		}
	}
}

// compare notes the operands of a comparison. equality is false if it goes by their order.
func (u *imageUses) compare(operands []ast.ExprNode, equality bool) {
	at := slices.IndexFunc(operands, isName)
	if at < 0 {
		return
	}
	name := unbracketed(operands[at])
	u.compared[name] = all(slices.Delete(slices.Clone(operands), at, at+1), func(e ast.ExprNode) bool {
		literal, is := unbracketed(e).(ast.ValueExpr)
		return is && meansTheSame(u.columnOf[name], literal, equality)
	})
}

// plainLabel is text that MySQL cannot take for a label's number, or for several labels.
var plainLabel = regexp.MustCompile(`^[^\d\s+,-][^,]*$`)

// meansTheSame reports whether a literal compares with a column as it does with the text or number that stands in for that.
// To use an index, MySQL first converts a literal to the column's type.
func meansTheSame(c *schema.Column, literal ast.ValueExpr, equality bool) bool {
	const firstYear, lastYear = 1901, 2155
	labelled := c.Kind == schema.Enum || c.Kind == schema.Set
	switch value := literal.GetValue().(type) {
	case string:
		return labelled && equality && plainLabel.MatchString(value)
	case int64:
		return !labelled && (c.Kind != schema.Year || value >= firstYear && value <= lastYear) && (c.Kind != schema.Float || !equality)
	case float64, *driver.MyDecimal:
		return c.Kind == schema.Float && !equality
	case ast.BinaryLiteral:
		return c.Kind == schema.Bit && equality
	}
	return false
}
