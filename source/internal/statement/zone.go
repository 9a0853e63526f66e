package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// An expression shares its query with SQL of ours, so it runs in UTC. It gets the meaning that it has in the
// application's zone by a conversion wherever MySQL would make one. An instant that is only picked,
// sorted or compared with another is left alone, and so stays exact in an hour that the zone repeats.

// Users' SQL may have no NUL. The marks are replaced once the edits between them have been made.
const (
	toWallMark = "\x00<"
	toUTCMark  = "\x00>"
	endMark    = "\x00)"
)

// Each conversion repeats its operand, so the text of nested ones multiplies.
const maxNestedConversions = 3

// zoning finds the conversions of one expression.
type zoning struct {
	*analysis
	// kept are the expressions that stay instants.
	kept          map[ast.ExprNode]bool
	opens, closes []sqltext.Edit
}

// findZoneConversions runs once a whole tree has been read.
func (a *analysis) findZoneConversions(tree ast.Node) {
	z := &zoning{analysis: a, kept: map[ast.ExprNode]bool{}}
	tree.Accept(visitor(z.enter))
	slices.Reverse(z.closes)
	a.opens, a.closes = z.opens, z.closes
}

func (z *zoning) keep(expressions ...ast.ExprNode) {
	for _, e := range expressions {
		z.kept[unbracketed(e)] = true
	}
}

func (z *zoning) enter(node ast.Node) bool {
	if comparison, found := clock.Find(node); found {
		z.enterClockComparison(node, comparison)
		return false
	}
	z.keep(z.onlyPassedOn(node)...)
	z.keepComparedInstants(node)
	e, isExpression := node.(ast.ExprNode)
	if !isExpression || e != unbracketed(e) {
		return true
	}
	isInstant := z.temporalOf(e) == instant
	first := z.tokens.At(e.OriginTextPosition())
	if subquery, ok := e.(*ast.SubqueryExpr); ok {
		if inner, ok := subquery.Query.(*ast.SubqueryExpr); ok {
			z.keep(inner)
		}
	}
	switch name, arguments := callOf(e); {
	case name == "unix_timestamp" && len(arguments) == 1 && z.temporalOf(arguments[0]) == instant:
		z.keep(arguments[0])
	case name == "unix_timestamp" && len(arguments) == 1:
		if opening, closing, found := z.brackets(e, name); found {
			z.mark(opening+1, closing-1, toUTCMark, endMark)
		}
	case name == "from_unixtime" && len(arguments) == 2:
		if opening, _, found := z.brackets(e, name); found {
			z.mark(first, z.tokens.Find(opening+1, ",")-1, " DATE_FORMAT("+toWallMark, ")"+endMark)
		}
	case !isInstant:
	case choices(e) != nil:
		if z.kept[e] {
			z.keep(choices(e)...)
		}
	case z.kept[e]:
	case name != "":
		z.mark(first, z.tokens.EndOfCall(first), toWallMark, endMark)
	case z.tokens.Get(first).Is("("):
		z.mark(first, z.tokens.Closing(first), toWallMark, endMark)
	default:
		z.mark(first, z.tokens.EndOfName(first), toWallMark, endMark)
	}
	return true
}

// mark surrounds the tokens from first to last.
func (z *zoning) mark(first, last int, opening, closing string) {
	start, end := z.tokens.Get(first).Start, z.tokens.Get(last).End()
	z.opens = append(z.opens, sqltext.Edit{Start: start, End: start, Text: opening})
	z.closes = append(z.closes, sqltext.Edit{Start: end, End: end, Text: closing})
}

func (z *zoning) keepComparedInstants(node ast.Node) {
	operands := compared(node)
	// A subquery of several rows cannot be converted as a whole.
	var list ast.ExprNode
	if in, ok := node.(*ast.PatternInExpr); ok && in.Sel != nil {
		list = unbracketed(in.Sel)
	} else if quantified, ok := node.(*ast.CompareSubqueryExpr); ok {
		list = unbracketed(quantified.R)
	}
	for _, column := range z.meetings(operands) {
		allInstants := commonTemporal(temporals(column)...) == instant
		for _, o := range column {
			switch {
			case allInstants && o.node != nil:
				z.keep(o.node)
			case !allInstants && o.temporal == instant && (o.node == nil || o.node == list):
				z.beyondUTC = "compares the TIMESTAMP column of a subquery with another type"
			}
		}
	}
}

// enterClockComparison leaves the clock, and the columns that it is compared with, to package clock.
func (z *zoning) enterClockComparison(node ast.Node, comparison clock.Comparison) {
	subjectIsInstant := false
	for _, test := range comparison.Tests {
		z.keep(test.Column)
		subjectIsInstant = subjectIsInstant || z.temporalOf(test.Column) == instant
	}
	for _, other := range compared(node) {
		if !slices.Contains(comparison.Others, other) {
			continue
		}
		if subjectIsInstant && z.temporalOf(other) != instant {
			z.beyondUTC = "has a TIMESTAMP between the clock and another type"
		} else if subjectIsInstant {
			z.keep(other)
		}
		other.Accept(visitor(z.enter))
	}
}

// combine notes that a UNION or USING converts two columns to one type, where no edit can reach.
func (a *analysis) combine(x, y temporal) {
	a.meet(x, y)
	if (x == instant || y == instant) && commonTemporal(x, y) != instant {
		a.beyondUTC = "has a UNION or a USING of a TIMESTAMP and another type"
	}
}

// dropConversionsIn forgets the marks in text that is removed.
func (t *Text) dropConversionsIn(removal sqltext.Edit) {
	within := func(mark sqltext.Edit) bool { return mark.Start > removal.Start && mark.Start <= removal.End }
	t.opens, t.closes = slices.DeleteFunc(t.opens, within), slices.DeleteFunc(t.closes, within)
}

// NoteWallTime records that a column which was an instant has been converted to the zone's clocks.
func (r *Relation) NoteWallTime(name string) {
	for _, f := range named(r.fields, name) {
		f.temporal = wallTime
	}
}

// InZone is Edited for a text that runs in a UTC session and must mean what it does in another zone.
// converted is set if that took any conversion.
func (t *Text) InZone(key string, zone schema.Converter, more ...sqltext.Edit) (sql string, converted bool, _ error) {
	if zone == nil {
		return t.Edited(more...), false, nil
	}
	if t.beyondUTC != "" {
		return "", false, model.Mistake(key, "it %s, which depends on the time zone", t.beyondUTC).Fix("put CAST(… AS DATETIME) around the TIMESTAMP, write two comparisons in place of BETWEEN, or write the conversion out")
	}
	// At one offset, a mark goes inside whatever else is added there.
	sql = sqltext.Apply(t.SQL, slices.Concat(t.closes, t.allEdits(), more, t.opens))[t.lead:]
	for {
		end := strings.Index(sql, endMark)
		if end < 0 {
			return sql, len(t.opens) > 0, nil
		}
		above := sql[:end]
		if strings.Count(above, toWallMark)+strings.Count(above, toUTCMark) > maxNestedConversions {
			return "", false, model.Mistake(key, "it nests more than %d conversions between time zones", maxNestedConversions).Fix("simplify it, or write it in a select and load MySQL's zone tables with mysql_tzinfo_to_sql")
		}
		start, convert := strings.LastIndex(above, toWallMark), zone.Wall
		if other := strings.LastIndex(above, toUTCMark); other > start {
			start, convert = other, zone.UTC
		}
		sql = sql[:start] + " " + convert("("+above[start+len(toWallMark):]+")") + " " + sql[end+len(endMark):]
	}
}
