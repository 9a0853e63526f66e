package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// wrapping is SQL to put before and after an expression.
type wrapping struct{ before, after string }

func (w wrapping) around(inner wrapping) wrapping {
	return wrapping{w.before + inner.before, inner.after + w.after}
}

// toJSON makes any value what it would be in an array. NULL becomes JSON's null.
var toJSON = wrapping{" JSON_EXTRACT(JSON_ARRAY(", "), '$[0]')"}

// pinBooleans has the predicates among a JSON function's arguments written as true and false.
// Otherwise they become 1 and 0 whenever the server's plan passes them through a temporary table.
func (a *analysis) pinBooleans(call ast.Node, name string, arguments []ast.ExprNode) {
	if !slices.Contains([]string{ast.JSONArray, ast.JSONObject, ast.AggFuncJsonObjectAgg}, name) || !slices.ContainsFunc(arguments, isPredicate) {
		return
	}
	end, _, found := a.brackets(call, name)
	for i := 0; i < len(arguments) && found; i++ {
		start := end + 1
		end = a.tokens.Find(start, ",")
		if isKey := name != ast.JSONArray && i%2 == 0; !isKey && isPredicate(arguments[i]) {
			// Replacing the next token keeps this outside whatever else is added to the argument.
			next := a.tokens[end]
			a.edits = append(a.edits, before(a.tokens, start, toJSON.before), sqltext.Edit{Start: next.Start, End: next.End(), Text: toJSON.after + next.Text})
			a.CorrectsJSON = true
		}
	}
}

// arraysSurviveText reports whether MySQL can build all of a block's arrays from text.
func (a *analysis) arraysSurviveText(b *block) bool {
	return !slices.ContainsFunc(b.aggregates, func(call *ast.AggregateFuncExpr) bool {
		return strings.EqualFold(call.F, ast.AggFuncJsonArrayagg) && !a.typeOf(call).survivesText
	})
}

// rewriteArray gives a JSON_ARRAYAGG an order, unless that is nil. MySQL's takes none, so there
// it is built from ordered text or, with rank, from an object, which MySQL keeps in the order of its keys.
func (a *analysis) rewriteArray(call *ast.AggregateFuncExpr, order []string, rank string) {
	opening, closing, found := a.brackets(call, call.F)
	if !found || len(call.Args) != 1 {
		return
	}
	orderBy := ""
	if order != nil {
		orderBy = " ORDER BY " + strings.Join(order, ", ")
	}
	var element wrapping
	switch t := a.typeOf(call.Args[0]); {
	case t.class == boolean && !t.JSON:
		element = toJSON
	case a.MariaDB && (t.JSON || t.text()) && a.readsOtherCharset():
		element = wrapping{" CONVERT(", " USING utf8mb4)"} // MariaDB would return such bytes unconverted
	}
	a.CorrectsJSON = a.CorrectsJSON || element != wrapping{}
	if limit := a.tokens.Find(opening+1, "LIMIT"); call.Order != nil || call.Distinct || limit < closing {
		// Only MariaDB has these clauses. MySQL is left to say so.
		first := opening + 1
		if call.Distinct {
			first, order = first+1, []string{"1"}
		}
		a.edits = append(a.edits, before(a.tokens, first, element.before), before(a.tokens, a.tokens.Find(first, "ORDER", "LIMIT"), element.after))
		a.breakTies(limit, call.Order, order)
		return
	}
	whole := wrapping{" JSON_ARRAYAGG(", orderBy + ") "}
	switch {
	case a.MariaDB || order == nil:
	case rank != "":
		whole, a.CorrectsJSON = wrapping{" JSON_EXTRACT(JSON_OBJECTAGG(" + rank + ", ", "), '$.*') "}, true
	default:
		whole = wrapping{" CAST(CONCAT('[', GROUP_CONCAT(", orderBy + "), ']') AS JSON) "}
		if object, ok := call.Args[0].(*ast.FuncCallExpr); !ok || object.FnName.L != ast.JSONObject {
			element = toJSON
		}
	}
	whole = whole.around(element)
	a.edits = append(a.edits,
		sqltext.Edit{Start: a.tokens[opening-1].Start, End: a.tokens[opening].End(), Text: whole.before},
		sqltext.Edit{Start: a.tokens[closing].Start, End: a.tokens[closing].End(), Text: whole.after})
}

func (a *analysis) readsOtherCharset() bool {
	return slices.ContainsFunc(a.Uses, func(u *watch.Use) bool {
		return slices.ContainsFunc(u.Used, func(c *schema.Column) bool { return c.Charset != "" && !c.Unicode() })
	})
}

// rankOf returns the SQL of a sort key, in ASCII and of a fixed length. Rows of the relations
// tie only if they are the same. They sort as their keys do, as far as six decimals and the start of a text go.
func rankOf(relations []*Relation) string {
	var parts []string
	for _, r := range relations {
		for _, f := range r.identifying() {
			t, value := f.typ, f.sql()
			if t.numeric() { // the sum is a DECIMAL with 21 digits before its point
				parts = append(parts, "LPAD(IFNULL(CAST("+value+" AS DECIMAL(26, 6)) + 200000000000000000000, 0), 28, '0')")
			} else {
				parts = append(parts, "RPAD(IFNULL(HEX(WEIGHT_STRING(LEFT("+value+", 32))), ''), 128, '0')")
			}
			if t.class != integer && t.class != unsigned {
				parts = append(parts, digestOf([]string{value}))
			}
		}
		for _, f := range r.fields {
			if r.use == nil && f.typ.JSON {
				parts = append(parts, digestOf([]string{f.sql()}))
			}
		}
	}
	return "CAST(CONCAT(" + strings.Join(parts, ", ") + ") AS CHAR)"
}

// uniqueRank extends the rank of the aggregated relations so that no two of the block's rows share one,
// since an object keeps one value for each key. Rows that only this tells apart give equal elements.
func uniqueRank(rank string, b *block, aggregated []*Relation) string {
	if slices.ContainsFunc(b.relations, func(r *Relation) bool { return !r.keyed() }) {
		return "CONCAT(" + rank + ", UUID())"
	}
	others := slices.DeleteFunc(slices.Clone(b.relations), func(r *Relation) bool { return slices.Contains(aggregated, r) })
	if len(others) == 0 {
		return rank
	}
	return "CONCAT(" + rank + ", " + digestOf(orderOf(others)) + ")"
}

func digestOf(values []string) string {
	return "SHA2(JSON_ARRAY(" + strings.Join(values, ", ") + "), 224)"
}
