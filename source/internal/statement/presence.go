package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// Presence says which losses cannot give a result to a root that has none. Under NOT EXISTS, say, a
// deleted row can. It holds only what is proved: a use in a place that it does not understand may do so.
type Presence struct {
	root   *watch.Use
	blocks []*block
	// harmless has the uses whose rows can go without that, and tested the columns in which a NULL may pass a filter.
	harmless map[*watch.Use]bool
	tested   map[*watch.Use]schema.Key
}

// filtered is a field that a filter reads. A strict filter fails if the field is NULL.
type filtered struct {
	*field
	strict bool
}

// Presence takes the names of the result's columns that are filtered outside the statement.
func (s *Select) Presence(root *watch.Use, outside []string) *Presence {
	p := &Presence{root: root, blocks: s.blocks, harmless: map[*watch.Use]bool{}, tested: map[*watch.Use]schema.Key{}}
	var read []filtered
	for _, name := range outside {
		read = append(read, lists.Map(named(s.result.fields, name), func(f *field) filtered { return filtered{field: f} })...)
	}
	p.query(s.result.block, s.result.fields, read)
	return p
}

// MayAdmit implements watch.MayAdmit for the statement's uses.
func (p *Presence) MayAdmit(u *watch.Use, nulled schema.Key) bool {
	return !p.harmless[u] || slices.ContainsFunc(nulled, func(c *schema.Column) bool { return slices.Contains(p.tested[u], c) })
}

// query looks into a block that needs a row for the root to have one. fields are
// its outputs as they are seen from outside, and read may have some of them.
func (p *Presence) query(b *block, fields []*field, read []filtered) {
	if b == nil || b.limited || b.united || b.node.Having != nil || b.node.From == nil {
		return
	}
	combines := b.grouped() || b.node.Distinct
	if combines && !slices.ContainsFunc(b.relations, p.holdsRoot) {
		return
	}
	f := &fromList{block: b, unseen: b.relations}
	for _, r := range read {
		at := slices.Index(fields, r.field)
		if at < 0 {
			continue
		}
		// Another row may come to stand for a group, and nothing is known of an expression.
		column := b.outputs[at].column
		if column == nil || combines && column.relation.use != p.root {
			return
		}
		f.read = append(f.read, filtered{column, r.strict})
	}
	f.split(b.node.From.TableRefs)
	f.filter(b.node.Where)
	f.settle()
	if f.natural || slices.ContainsFunc(slices.Concat(f.optional, f.deciding), func(s side) bool { return slices.ContainsFunc(s.relations, p.holdsRoot) }) {
		return
	}
	p.note(f)
}

func (p *Presence) holdsRoot(r *Relation) bool { return r.holds(p.root) }

func (p *Presence) note(f *fromList) {
	for _, r := range f.read {
		if u := r.relation.use; u != nil && r.strict {
			p.tested[u] = u.Table.WithSources(p.tested[u], u.Table.GeneratedFrom(r.sources[0].Column)...)
		} else if u != nil {
			p.tested[u] = u.Table.WithSources(p.tested[u], r.sources[0].Column)
		}
	}
	for _, r := range f.required {
		if r.use != nil {
			p.harmless[r.use] = true
		} else {
			p.query(r.query.block, r.fields, f.read)
		}
	}
	for _, sought := range f.sought {
		if b := lists.First(p.blocks, func(b *block) bool { return ast.Node(b.node) == sought.Query }); b != nil {
			p.query(b, b.outputs, lists.Map(lists.Filter(b.outputs, func(*field) bool { return !sought.Exists }), func(f *field) filtered { return filtered{field: f} }))
		}
	}
	// What no filter reads changes the result's values, and never whether there is one.
	p.allUnder(f.block.node.Fields)
	for _, s := range f.optional {
		p.allOf(s.relations)
		for _, node := range slices.Concat(s.conditions, []ast.Node{s.tables}) {
			p.allUnder(node)
		}
	}
}

func (p *Presence) allUnder(node ast.Node) {
	node.Accept(visitor(func(node ast.Node) bool {
		if b := lists.First(p.blocks, func(b *block) bool { return ast.Node(b.node) == node }); b != nil {
			p.allOf(b.relations)
		}
		return true
	}))
}

func (p *Presence) allOf(relations []*Relation) {
	for _, r := range relations {
		if r.use != nil {
			p.harmless[r.use] = true
			continue
		}
		for _, b := range r.query.blocks {
			p.allOf(b.relations)
		}
	}
}

// side is the NULL-supplied side of an outer join.
type side struct {
	tables     ast.Node
	relations  []*Relation
	conditions []ast.Node
}

// fromList sorts the relations of a block by what they mean for its having a row.
type fromList struct {
	block *block
	// unseen are the relations that split has yet to meet. They are in the order of the text.
	unseen []*Relation
	// required must have a row. No filter reads the optional sides, and some filter reads the deciding ones.
	required           []*Relation
	optional, deciding []side
	read               []filtered
	// sought are the subqueries that must have a row.
	sought  []*ast.SubqueryExpr
	natural bool
}

func (f *fromList) split(node ast.ResultSetNode) {
	switch n := node.(type) {
	case *ast.TableSource:
		f.required, f.unseen = append(f.required, f.unseen[0]), f.unseen[1:]
		if n.Lateral {
			f.reads(n, false)
		}
	case *ast.Join:
		f.natural = f.natural || n.NaturalJoin
		conditions := lists.Map(n.Using, func(name *ast.ColumnName) ast.Node { return name })
		if n.On != nil {
			conditions = append(conditions, n.On.Expr)
		}
		switch {
		case n.Right == nil:
			f.split(n.Left)
		case n.Tp == ast.LeftJoin:
			f.split(n.Left)
			f.addSide(n.Right, conditions)
		case n.Tp == ast.RightJoin:
			f.addSide(n.Left, conditions)
			f.split(n.Right)
		default:
			f.split(n.Left)
			f.split(n.Right)
			f.filter(conditions...)
		}
	}
}

func (f *fromList) addSide(tables ast.ResultSetNode, conditions []ast.Node) {
	inner := &fromList{block: f.block, unseen: f.unseen}
	inner.split(tables)
	relations := f.unseen[:len(f.unseen)-len(inner.unseen)]
	f.optional, f.unseen, f.natural = append(f.optional, side{tables, relations, conditions}), inner.unseen, f.natural || inner.natural
}

// settle takes the sides that filters read out of optional. One table that a strict filter reads is as good as inner-joined.
func (f *fromList) settle() {
	for {
		isRead := func(s side, strictly bool) bool {
			return slices.ContainsFunc(f.read, func(r filtered) bool { return (r.strict || !strictly) && slices.Contains(s.relations, r.relation) })
		}
		at := slices.IndexFunc(f.optional, func(s side) bool { return isRead(s, false) })
		if at < 0 {
			return
		}
		s := f.optional[at]
		f.optional = slices.Delete(f.optional, at, at+1)
		if len(s.relations) == 1 && s.relations[0].use != nil && isRead(s, true) {
			f.required = append(f.required, s.relations[0])
			f.filter(s.conditions...)
			continue
		}
		f.deciding = append(f.deciding, s)
		for _, node := range slices.Concat(s.conditions, []ast.Node{s.tables}) {
			f.reads(node, false)
		}
	}
}

// filter notes conditions that each row must pass.
func (f *fromList) filter(conditions ...ast.Node) {
	for _, condition := range conditions {
		if e, isExpression := condition.(ast.ExprNode); isExpression {
			condition = unbracketed(e)
		}
		strict := false
		var sought ast.ExprNode
		switch n := condition.(type) {
		case nil:
			continue
		case *ast.BinaryOperationExpr:
			if n.Op == opcode.LogicAnd {
				f.filter(n.L, n.R)
				continue
			}
			strict = slices.Contains([]opcode.Op{opcode.EQ, opcode.NE, opcode.LT, opcode.LE, opcode.GT, opcode.GE}, n.Op) && isPlain(n.L) && isPlain(n.R)
		case *ast.IsNullExpr:
			strict = n.Not && isPlain(n.Expr)
		case *ast.PatternInExpr:
			if !n.Not {
				sought = n.Sel
			}
		case *ast.ExistsSubqueryExpr:
			if !n.Not {
				sought = n.Sel
			}
		}
		if subquery, is := sought.(*ast.SubqueryExpr); is {
			f.sought = append(f.sought, subquery)
		}
		f.reads(condition, strict)
	}
}

func isPlain(e ast.ExprNode) bool {
	switch unbracketed(e).(type) {
	case *ast.ColumnNameExpr, ast.ValueExpr:
		return true
	}
	return false
}

// reads notes every field of the block that a name under the node could mean.
func (f *fromList) reads(node ast.Node, strict bool) {
	node.Accept(visitor(func(node ast.Node) bool {
		name, isName := node.(*ast.ColumnName)
		if !isName {
			return true
		}
		called := lists.Filter(f.block.relations, func(r *Relation) bool { return name.Table.O == "" || strings.EqualFold(r.alias, name.Table.O) })
		meanings := lists.FlatMap(called, func(r *Relation) []*field { return named(r.fields, name.Name.O) })
		for _, meaning := range meanings {
			f.read = append(f.read, filtered{meaning, strict && len(meanings) == 1})
		}
		return true
	}))
}
