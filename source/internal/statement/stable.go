package statement

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// stabilise breaks by keys the ties that SQL leaves to chance. Otherwise a document
// could depend on the batch that it was read in, and verify would never settle.
func (a *analysis) stabilise(b *block) {
	aggregated := slices.DeleteFunc(slices.Clone(b.relations), func(r *Relation) bool { return !slices.Contains(b.aggregated, r) })
	// All aggregates take one order, so that their lists line up.
	order := orderOf(aggregated)
	for _, call := range b.aggregates {
		switch name := strings.ToLower(call.F); {
		case order == nil || call.Order == nil && ordersItself(b):
		case name == ast.AggFuncGroupConcat:
			a.orderConcat(call, order)
		case name == ast.AggFuncJsonArrayagg:
			a.orderArray(call, order)
		}
	}
	rows := orderOf(b.relations)
	for _, call := range b.numberings {
		if opening, closing, ok := a.brackets(call, call.Name); ok && !b.grouped() && a.tokens.Get(closing+1).Is("OVER") && opening+1 == closing {
			a.breakTies(a.tokens.Closing(closing+2), call.Spec.OrderBy, rows)
		}
	}
	if b.node.Limit == nil || !a.tokens.Get(b.clause("LIMIT")).Is("LIMIT") {
		return
	}
	if b.grouped() || b.node.Distinct {
		rows = nil
		for i := range b.outputs {
			rows = append(rows, strconv.Itoa(i+1))
		}
	}
	a.breakTies(b.clause("LIMIT"), b.node.OrderBy, rows)
}

// ordersItself is whether a block aggregates one derived table with an ORDER BY,
// which is the only way to give JSON_ARRAYAGG an order.
func ordersItself(b *block) bool {
	if len(b.relations) != 1 || b.relations[0].query == nil || b.relations[0].query.block == nil {
		return false
	}
	return b.relations[0].query.block.node.OrderBy != nil
}

// orderOf returns expressions in which rows of the relations tie only if they are the same.
func orderOf(relations []*Relation) (order []string) {
	for _, r := range relations {
		for _, f := range r.identifying() {
			order = append(order, f.sql())
		}
	}
	return order
}

func (r *Relation) identifying() (fields []*field) {
	if r.use != nil && len(r.use.Table.Key) > 0 {
		for _, c := range r.use.Table.Key {
			fields = append(fields, named(r.fields, c.Name)...)
		}
		return fields
	}
	for _, f := range r.fields {
		if !f.json && !f.comesFrom(func(c *schema.Column) bool { return schema.Key{c}.Unspellable() != nil }) {
			if fields = append(fields, f); r.use != nil {
				r.use.Read(f.sources[0].Column)
			}
		}
	}
	return fields
}

// breakTies ends the ORDER BY before a token with more expressions. They take
// the direction of its last, so that one index can still serve it.
func (a *analysis) breakTies(at int, given *ast.OrderByClause, more []string) {
	lead, direction := " ORDER BY ", ""
	if given != nil {
		if lead = ", "; given.Items[len(given.Items)-1].Desc {
			direction = " DESC"
		}
	}
	if len(more) > 0 {
		a.edits = append(a.edits, before(a.tokens, at, lead+strings.Join(more, direction+", ")+direction+" "))
	}
}

// brackets finds those of a call among the tokens.
func (a *analysis) brackets(call ast.Node, name string) (opening, closing int, found bool) {
	opening = a.tokens.At(call.OriginTextPosition()) + 1
	closing = a.tokens.Closing(opening)
	if found = a.tokens.Get(opening-1).Is(name) && closing > opening; !found {
		a.refuseUnread("a call of " + strings.ToUpper(name))
	}
	return opening, closing, found
}

func (a *analysis) orderConcat(call *ast.AggregateFuncExpr, order []string) {
	opening, _, found := a.brackets(call, call.F)
	if !found {
		return
	}
	if call.Distinct { // which of equal rows is kept is chance too. The last argument is the separator
		order = nil
		for i := range len(call.Args) - 1 {
			order = append(order, strconv.Itoa(i+1))
		}
	}
	a.breakTies(a.tokens.Find(opening+1, "SEPARATOR"), call.Order, order)
}

// orderArray writes the array as text, since MySQL's JSON_ARRAYAGG takes no order.
func (a *analysis) orderArray(call *ast.AggregateFuncExpr, order []string) {
	opening, closing, found := a.brackets(call, call.F)
	if !found {
		return
	}
	if a.MariaDB {
		a.breakTies(closing, nil, order)
		return
	}
	start, end := " CAST(CONCAT('[', GROUP_CONCAT(", " ORDER BY "+strings.Join(order, ", ")+"), ']') AS JSON) "
	if object, ok := call.Args[0].(*ast.FuncCallExpr); !ok || object.FnName.L != ast.JSONObject {
		start, end = start+"JSON_EXTRACT(JSON_ARRAY(", "), '$[0]')"+end
	}
	a.edits = append(a.edits,
		sqltext.Edit{Start: a.tokens[opening-1].Start, End: a.tokens[opening].End(), Text: start},
		sqltext.Edit{Start: a.tokens[closing].Start, End: a.tokens[closing].End(), Text: end})
}
