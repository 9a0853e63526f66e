package statement

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// stabilise breaks by keys the ties that SQL leaves to chance. Otherwise a document
// could depend on the batch that it was read in, and verify would never settle.
func (a *analysis) stabilise(b *block) {
	a.orderAggregates(b)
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

// orderAggregates gives all of a block's aggregates one order, so that their lists line up.
func (a *analysis) orderAggregates(b *block) {
	aggregated := slices.DeleteFunc(slices.Clone(b.relations), func(r *Relation) bool { return !slices.Contains(b.aggregated, r) })
	order, rank := orderOf(aggregated), ""
	if order != nil && !a.MariaDB && !ordersItself(b) && !a.arraysSurviveText(b) {
		order = []string{rankOf(aggregated)}
		rank = uniqueRank(order[0], b, aggregated)
	}
	for _, call := range b.aggregates {
		own := order
		if call.Order == nil && ordersItself(b) {
			own = nil
		}
		switch name := strings.ToLower(call.F); {
		case name == ast.AggFuncGroupConcat && own != nil:
			a.orderConcat(call, own)
		case name == ast.AggFuncJsonArrayagg:
			a.rewriteArray(call, own, rank)
		}
	}
}

// ordersItself is whether a block aggregates one derived table with an ORDER BY,
// which is the only way to give JSON_ARRAYAGG an order.
func ordersItself(b *block) bool {
	inner := b.first()
	return len(b.relations) == 1 && inner != nil && inner.node.OrderBy != nil
}

// orderOf returns expressions in which rows of the relations tie only if they are the same.
func orderOf(relations []*Relation) []string {
	fields := lists.FlatMap(relations, (*Relation).identifying)
	order := lists.Map(fields, (*field).sql)
	// Without a key, two rows may differ only in what their collation ignores, such as case.
	for _, f := range fields {
		if !f.relation.keyed() && f.comesFrom(func(c *schema.Column) bool { return c.Kind == schema.Text }) {
			order = append(order, "CAST("+f.sql()+" AS BINARY)")
		}
	}
	return order
}

func (r *Relation) keyed() bool { return r.use != nil && len(r.use.Table.Key) > 0 }

func (r *Relation) identifying() (fields []*field) {
	if r.keyed() {
		return lists.FlatMap(r.use.Table.Key, func(c *schema.Column) []*field { return named(r.fields, c.Name) })
	}
	for _, f := range r.fields {
		if !f.typ.JSON && !f.comesFrom(func(c *schema.Column) bool { return schema.Key{c}.UnsupportedColumn() != nil }) {
			fields = append(fields, f)
			if r.use != nil {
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
		lead = ", "
		if given.Items[len(given.Items)-1].Desc {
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
	found = a.tokens.Get(opening-1).Is(name) && closing > opening
	if !found {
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
	a.breakTies(a.tokens.Find(opening+1, "SEPARATOR", "LIMIT"), call.Order, order)
}
