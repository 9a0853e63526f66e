package statement

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// result is what a query gives.
type result struct {
	fields []*field
	// block is nil unless the query is one SELECT, and blocks has each of them.
	block  *block
	blocks []*block
}

// within notes that the query is a derived table of a block.
func (r *result) within(parent *block) {
	for _, b := range r.blocks {
		b.parent = parent
	}
}

// role is how a query's result is used.
type role struct {
	// named is set where its columns are known by name.
	named bool
	// reach is that of the condition which holds if the query has a row, or nil.
	reach *reach
	// first is told the columns as soon as they are known.
	first func([]*field)
}

var asTable = role{named: true}

func (a *analysis) query(outer *scope, node ast.Node, as role) *result {
	switch n := node.(type) {
	case *ast.SelectStmt:
		r := a.selectBlock(a.with(outer, n.With), n, as)
		if as.first != nil {
			as.first(r.fields)
		}
		return r
	case *ast.SubqueryExpr:
		r := a.query(outer, n.Query, as)
		a.named[n] = lists.Map(r.fields, func(f *field) value { return f.value })
		return r
	case *ast.SetOprStmt:
		return a.setOperation(a.with(outer, n.With), []ast.Node{n.SelectList}, n.OrderBy, n.Limit, as)
	case *ast.SetOprSelectList:
		return a.setOperation(a.with(outer, n.With), n.Selects, n.OrderBy, n.Limit, as)
	}
	a.refuseUnread("one of its subqueries")
	return &result{}
}

// with reads the common table expressions that expansion left: recursive
// ones, and its own, which name the columns of a query and are used once.
func (a *analysis) with(outer *scope, with *ast.WithClause) *scope {
	if with == nil {
		return outer
	}
	s := outer.inner()
	for _, common := range with.CTEs {
		r := &Relation{alias: common.Name.O}
		if !with.IsRecursive {
			s.common = append(s.common, derivedRelation(a.query(outer, common.Query, asTable), r.alias, common.ColNameList))
			continue
		}
		s.common, r.recursion = append(s.common, r), &recursion{}
		earlier := len(a.Uses)
		query := a.query(s, common.Query, role{named: true, first: func(outputs []*field) {
			for _, f := range derivedRelation(&result{fields: outputs}, "", common.ColNameList).fields {
				r.fields = append(r.fields, &field{name: f.name, value: value{typ: Type{JSON: f.typ.JSON}, temporal: f.temporal, padded: f.padded}})
				a.Zoned = a.Zoned || f.timestamp()
			}
		}})
		a.followRecursion(r, query)
		for _, f := range r.fields {
			f.behind = slices.Clone(a.Uses[earlier:])
		}
	}
	return s
}

func (a *analysis) setOperation(outer *scope, branches []ast.Node, order *ast.OrderByClause, limit *ast.Limit, as role) *result {
	combined := a.query(outer, branches[0], role{named: as.named, first: as.first})
	for _, branch := range branches[1:] {
		next := a.query(outer, branch, role{})
		if len(next.fields) != len(combined.fields) {
			a.refuse("the parts of a UNION have different numbers of columns", "give each the same columns")
			break
		}
		combined.block, combined.blocks = nil, append(combined.blocks, next.blocks...)
		for i, f := range combined.fields {
			a.Zoned = a.Zoned || f.timestamp() || next.fields[i].timestamp()
			a.combine(f.temporal, next.fields[i].temporal)
			combined.fields[i] = &field{name: f.name, value: either(f.value, next.fields[i].value)}
		}
	}
	if order != nil {
		s := outer.inner()
		s.outputs = combined.fields
		a.items(s, order.Items)
	}
	for _, b := range combined.blocks {
		b.united, b.limited = b.united || len(branches) > 1, b.limited || limit != nil
	}
	for _, f := range combined.fields {
		if limit != nil {
			f.viaPeers, f.formula, f.behind, f.obstacle = nil, nil, f.uses(), cutOrSummed
			f.limits, f.passesIn = nil, false
		}
	}
	return combined
}

// either returns the value of a column of a UNION. An equality passes into the
// branches only if the union converts none of their values.
func either(x, y value) value {
	v := value{notNull: x.notNull && y.notNull, null: x.null && y.null, typ: oneOf(x.typ, y.typ)}
	v.temporal, v.padded = commonTemporal(x.temporal, y.temporal), x.padded || y.padded
	sources := slices.Concat(x.sources, y.sources)
	if (x.sources != nil || x.null) && (y.sources != nil || y.null) {
		v.sources = sources
	}
	limits := slices.Concat(x.limits, y.limits)
	for _, l := range limits {
		sources = append(sources, l.Origin)
	}
	known := func(v value) bool { return v.sources != nil || v.limits != nil || v.literal }
	if slices.ContainsFunc(sources, func(o Origin) bool { return !alike(o.Column, sources[0].Column) }) {
		v.sources = nil
	} else if known(x) && known(y) {
		for _, l := range limits {
			l.merged, l.needsKeyPushdown = true, true
			v.limits = append(v.limits, l)
		}
	}
	v.literal, v.absent, v.behind = x.literal && y.literal, x.absent || y.absent, slices.Concat(x.behind, y.behind)
	if v.limits == nil {
		v.behind, v.obstacle = slices.Concat(x.uses(), y.uses()), combinedColumn
	}
	return v
}

func alike(x, y *schema.Column) bool {
	return x.Kind == y.Kind && (x.Kind == schema.Integer || x.Collation == y.Collation && (x.Type == y.Type || x.Kind == schema.Text && x.BaseType == y.BaseType))
}
