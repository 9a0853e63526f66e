package statement

import (
	"slices"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// requirement is a condition that the rows of some uses must meet to have an effect. It is kept in
// case no equality leads from one of them to the root.
type requirement struct {
	*predicate
	// text holds the condition at offset. It is nil for an include's join.
	text   *Text
	offset int
}

// predicate is a tree of AND and OR.
type predicate struct {
	kind predicateKind
	// parts are those of an AND or an OR, and operands those of any other kind.
	parts    []*predicate
	operands []input
	// pairUp says how an equality compares two columns.
	pairUp func(own, parents *schema.Column) (schema.Pair, bool)
}

type predicateKind int

const (
	// opaque is a predicate that no other query can evaluate. Its operands are the columns that it names.
	opaque predicateKind = iota
	allOf
	anyOf
	equalValues
	// allNull holds if all its operands are NULL.
	allNull
	// truth holds if its one operand, a formula, is true.
	truth
)

// input is an operand's value, and whether the rows that it comes from are bound by the requirement.
type input struct {
	value
	// within says so by the relation of each column, unless bound is set.
	within *reach
	bound  bool
}

// boundFor reports whether a row behind the operand has no effect on root's documents where the requirement fails.
func (o input) boundFor(root *watch.Use) bool {
	if o.bound || o.within == nil || o.column == nil {
		return o.bound
	}
	r := o.column.relation
	return slices.Contains(o.within.relations, r) || slices.Contains(o.within.preserved, r) && required(o.within.relations, root)
}

// arguments returns the operands of the operand's formula. A derived table's column binds all that it is made from, or nothing.
func (o input) arguments(root *watch.Use) []input {
	return lists.Map(o.formula.arguments, func(v value) input {
		if o.column == nil {
			return input{value: v, within: o.within, bound: o.bound}
		}
		return input{value: v, bound: o.boundFor(root)}
	})
}

// require notes an ON or a WHERE, once condition has read it.
func (a *analysis) require(s *scope, e ast.ExprNode, within *reach) {
	if e != nil {
		a.addRequirement(a.predicateOf(s, e, within), e.OriginTextPosition())
	}
}

func (a *analysis) addRequirement(p *predicate, offset int) {
	a.requirements = append(a.requirements, requirement{predicate: p, text: a.Text, offset: offset})
}

func (a *analysis) predicateOf(s *scope, e ast.ExprNode, within *reach) *predicate {
	if n, ok := unbracketed(e).(*ast.BinaryOperationExpr); ok {
		x, leftIsColumn := unbracketed(n.L).(*ast.ColumnNameExpr)
		y, rightIsColumn := unbracketed(n.R).(*ast.ColumnNameExpr)
		switch {
		case n.Op == opcode.LogicAnd:
			return combined(allOf, a.predicateOf(s, n.L, within), a.predicateOf(s, n.R, within))
		case n.Op == opcode.LogicOr:
			return combined(anyOf, a.predicateOf(s, n.L, within), a.predicateOf(s, n.R, within))
		case leftIsColumn && rightIsColumn && (n.Op == opcode.EQ || n.Op == opcode.NullEQ):
			equal := equalityOf(input{value: a.peek(s, x), within: within}, input{value: a.peek(s, y), within: within})
			if n.Op == opcode.EQ {
				return throughElements(equal, within)
			}
			return combined(anyOf, equal, &predicate{kind: allNull, operands: equal.operands})
		}
	}
	if f := a.formulaOf(s, e); f != nil {
		return &predicate{kind: truth, operands: []input{{value: value{formula: f}, within: within}}}
	}
	return &predicate{operands: a.namedIn(s, e, within)}
}

func equalityOf(x, y input) *predicate {
	return &predicate{kind: equalValues, operands: []input{x, y}, pairUp: schema.NativePair}
}

// combined returns the AND or the OR of two predicates. It may change the first.
func combined(kind predicateKind, p, other *predicate) *predicate {
	if p.kind != kind {
		p = &predicate{kind: kind, parts: []*predicate{p}}
	}
	if other.kind == kind {
		p.parts = append(p.parts, other.parts...)
	} else {
		p.parts = append(p.parts, other)
	}
	return p
}

// namedIn returns the columns that an expression names. Those in its subqueries have requirements of their own.
func (a *analysis) namedIn(s *scope, e ast.ExprNode, within *reach) (operands []input) {
	e.Accept(visitor(func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.ColumnNameExpr:
			operands = append(operands, input{value: a.peek(s, n), within: within})
		case *ast.SubqueryExpr:
			n.Accept(visitor(func(inner ast.Node) bool {
				if name, ok := inner.(*ast.ColumnNameExpr); ok {
					operands = append(operands, lists.Map(a.named[name], func(v value) input { return input{value: v} })...)
				}
				return true
			}))
			return false
		}
		return true
	}))
	return operands
}

// requireEqual notes a USING, or one pair of two rows that are compared.
func (a *analysis) requireEqual(x, y value, within *reach) {
	if within != nil {
		a.addRequirement(equalityOf(input{value: x, within: within}, input{value: y, within: within}), -1)
	}
}

// requireIn notes one column of `left IN (query)`. A row of the query has no effect if it is known to differ from left.
func (a *analysis) requireIn(left, selected value, offset int, within *reach, truthOnly bool) {
	if within != nil {
		a.addRequirement(equalityOf(input{value: left, within: within}, input{value: selected}), offset)
	}
	p := equalityOf(input{value: left}, input{value: selected, bound: true})
	for _, o := range p.operands {
		if !truthOnly {
			p = combined(anyOf, p, &predicate{kind: allNull, operands: []input{o}})
		}
	}
	a.addRequirement(p, offset)
}

// requireJoin notes an include's join on two columns.
func (an *Analyser) requireJoin(own, parents value, pairUp func(own, parents *schema.Column) (schema.Pair, bool)) {
	p := &predicate{kind: equalValues, operands: []input{{value: own, bound: true}, {value: parents}}, pairUp: pairUp}
	// It means what SQL's = does only for integers.
	if (own.formula != nil || parents.formula != nil) && (own.typ.class != integer || parents.typ.class != integer) {
		p.kind = opaque
	}
	an.requirements = append(an.requirements, requirement{predicate: p})
}

// eachLeaf visits the operands of each predicate that is no AND or OR, with formulas taken apart.
func (p *predicate) eachLeaf(root *watch.Use, visit func(*predicate, []input)) {
	for _, part := range p.parts {
		part.eachLeaf(root, visit)
	}
	var columnsOf func(o input) []input
	columnsOf = func(o input) []input {
		if o.formula == nil {
			return []input{o}
		}
		return lists.FlatMap(o.arguments(root), columnsOf)
	}
	visit(p, lists.FlatMap(p.operands, columnsOf))
}

// uses returns those whose rows the value depends on most directly.
func (v value) uses() []*watch.Use {
	return slices.Concat(v.behind, lists.Map(v.limits, func(l limit) *watch.Use { return l.Use }), lists.Map(v.sources, func(o Origin) *watch.Use { return o.Use }))
}

// allTables is tables, with those in each branch of a UNION and in recursive queries.
func (b *block) allTables() (uses []*watch.Use) {
	for _, r := range b.relations {
		switch {
		case r.use != nil:
			uses = append(uses, r.use)
		case r.query.blocks != nil:
			uses = append(uses, lists.FlatMap(r.query.blocks, (*block).allTables)...)
		case r.fields != nil:
			uses = append(uses, r.fields[0].behind...)
		}
	}
	return uses
}

// exposeToPredicates completes expose. A column of a query around the block is NULL where the block
// has no row, and a condition on the block's result does not bind the rows that it comes from.
func (b *block) exposeToPredicates(inside, outside value) value {
	tables := b.allTables()
	outside.formula, outside.absent = b.exposeFormula(inside), inside.absent || b.rolledUp()
	outside.borrowed = inside.borrowed || slices.ContainsFunc(inside.sources, func(o Origin) bool { return !slices.Contains(tables, o.Use) })
	outside.limits = lists.Filter(outside.limits, func(l limit) bool { return slices.Contains(tables, l.Use) })
	if len(outside.limits) == 0 {
		outside.limits, outside.behind, outside.viaPeers = nil, tables, b.peerLimits(inside)
	}
	outside.extreme = nil
	if b.limited || b.rolledUp() {
		outside.obstacle = cutOrSummed
	} else if inside.behind == nil {
		outside.obstacle = combinedColumn
	}
	return outside
}
