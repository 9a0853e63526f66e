package statement

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/watch"
)

const maxColumnName = 64

// block is one SELECT.
type block struct {
	node   *ast.SelectStmt
	tokens sqltext.Tokens
	// start is the number of its SELECT among the tokens.
	start int
	// parent is the block that has this one as a derived table, or nil.
	parent    *block
	relations []*Relation
	outputs   []*field

	// groups is the GROUP BY, and partitions has each window's PARTITION BY.
	groups     []value
	partitions [][]value
	aggregates []*ast.AggregateFuncExpr
	numberings []*ast.WindowFuncExpr
	// aggregated are the relations whose values the aggregates take.
	aggregated []*Relation
	// dependent is set if a subquery in the select list keeps MySQL from merging the block into its parent.
	dependent       bool
	united, limited bool
	// equalities are those of its ON and WHERE that are between two columns.
	equalities []equality
	// alwaysEqual are those that hold in each of its rows, in both directions. constants are the columns that have one value there.
	alwaysEqual []equality
	constants   []Origin

	// restrictions are conditions that keep it to the rows that matter to a batch.
	restrictions []string
}

func (b *block) grouped() bool  { return b.node.GroupBy != nil || len(b.aggregates) > 0 }
func (b *block) rolledUp() bool { return b.node.GroupBy != nil && b.node.GroupBy.Rollup }

// stars counts those in the select list.
func (b *block) stars() int {
	return len(lists.Filter(b.node.Fields.Fields, func(f *ast.SelectField) bool { return f.WildCard != nil }))
}

func (a *analysis) selectBlock(outer *scope, node *ast.SelectStmt, as role) *result {
	b := a.newBlock(node)
	if b == nil {
		return &result{}
	}
	around := &scope{outer: outer, block: b}
	rows := around.inner()
	if node.From != nil {
		rows = a.from(around, node.From.TableRefs, around.inner())
	}
	b.relations = rows.relations
	// The later clauses, and subqueries in the select list, can name the outputs before them.
	later := *rows
	for _, f := range node.Fields.Fields {
		s := later
		if f.WildCard != nil || !hasSubquery(f.Expr) {
			s.outputs = nil
		} else {
			b.dependent = true
		}
		later.outputs = append(later.outputs, a.outputs(&s, f, as.named, len(later.outputs))...)
	}
	b.outputs = later.outputs
	if node.GroupBy != nil {
		b.groups = a.groupBy(&later, node.GroupBy.Items)
	}
	if node.Having != nil {
		a.condition(&later, node.Having.Expr, nil, true)
	}
	if node.OrderBy != nil {
		a.items(&later, node.OrderBy.Items)
	}
	for i := range node.WindowSpecs {
		a.window(rows, &node.WindowSpecs[i])
	}
	within := &reach{relations: b.relations}
	// An aggregate has a row even if none passes.
	if as.reach != nil && !b.grouped() {
		within.relations = slices.Concat(b.relations, as.reach.relations)
	}
	a.condition(rows, node.Where, within, true)
	a.require(rows, node.Where, within)
	a.noteCondition(rows, node.Where, within)
	b.settleEqualities()
	a.stabilise(b)
	a.addOptimizerHints(b)
	fields := lists.Map(b.outputs, func(output *field) *field { return &field{name: output.name, value: b.expose(output.value)} })
	return &result{block: b, blocks: []*block{b}, fields: fields}
}

func (a *analysis) newBlock(node *ast.SelectStmt) *block {
	if node.Kind != ast.SelectStmtKindSelect || node.Fields == nil {
		a.refuse("TABLE and VALUES cannot be followed", "write a SELECT")
		return nil
	}
	a.refuseLocking(node)
	b := &block{node: node, tokens: a.tokens, start: a.tokens.At(node.Fields.Fields[0].Offset) - 1, limited: node.Limit != nil}
	for b.start >= 0 && !a.tokens[b.start].Is("SELECT") {
		b.start--
	}
	if b.start < 0 || a.tokens.Get(b.clause("WHERE")).Is("WHERE") != (node.Where != nil) {
		a.refuseUnread("the clauses of a SELECT")
		return nil
	}
	a.blocks = append(a.blocks, b)
	return b
}

func (a *analysis) refuseLocking(node *ast.SelectStmt) {
	if node.LockInfo != nil && node.LockInfo.LockType != ast.SelectLockNone {
		a.refuse("it has a locking clause, which would hold up the application", "remove FOR UPDATE, FOR SHARE or LOCK IN SHARE MODE")
	}
}

// clause returns the number of the token at which a clause after FROM starts, or would.
func (b *block) clause(word string) int {
	words := clausesAfterFrom[slices.Index(clausesAfterFrom, word):]
	at := b.tokens.Find(b.start, words...)
	for b.tokens.Get(at - 1).Is("FOR") { // an index hint
		at = b.tokens.Find(at+1, words...)
	}
	return at
}

// endOfList returns the number of the token after the select list.
func (b *block) endOfList() int { return min(b.tokens.Find(b.start, "FROM"), b.clause("WHERE")) }

// before returns the edit that adds text after the token before the given one, and so before any comment.
func before(tokens sqltext.Tokens, at int, text string) sqltext.Edit {
	end := tokens[at-1].End()
	return sqltext.Edit{Start: end, End: end, Text: text}
}

func (b *block) restrictionEdits() []sqltext.Edit {
	conditions, where := strings.Join(b.restrictions, " AND "), b.clause("WHERE")
	switch {
	case conditions == "":
		return nil
	case b.node.Where == nil:
		return []sqltext.Edit{before(b.tokens, where, " WHERE "+conditions+" ")}
	}
	return []sqltext.Edit{before(b.tokens, where+1, " "+conditions+" AND ("), before(b.tokens, b.clause("GROUP"), ")")}
}

// outputs returns the columns that one entry of the select list gives.
func (a *analysis) outputs(s *scope, f *ast.SelectField, named bool, position int) (outputs []*field) {
	if f.WildCard == nil {
		output := &field{name: f.AsName.O, value: a.value(s, f.Expr)}
		if column, bare := unbracketed(f.Expr).(*ast.ColumnNameExpr); bare && output.name == "" {
			output.name = column.Name.Name.O
		} else if named && output.name == "" {
			output.name = a.nameOf(s.block, f, position)
		}
		return []*field{output}
	}
	fields := s.columns
	if f.WildCard.Table.O != "" {
		fields = lists.FlatMap(a.relationsCalled(s, f.WildCard.Schema.O, f.WildCard.Table.O), func(r *Relation) []*field { return r.fields })
	}
	for _, column := range fields {
		if !column.invisible {
			a.touch(column)
			outputs = append(outputs, &field{name: column.name, value: column.read()})
		}
	}
	return outputs
}

// nameOf writes out the name that MySQL gives an expression, since edits would change it.
func (a *analysis) nameOf(b *block, f *ast.SelectField, position int) string {
	first := a.tokens.At(f.Offset)
	end := min(a.tokens.Find(first, ","), b.endOfList())
	if end <= first {
		a.refuseUnread("a select list")
		return ""
	}
	name := a.SQL[f.Offset:a.tokens[end-1].End()]
	if literal, ok := f.Expr.(ast.ValueExpr); ok && literal.GetString() != "" {
		name = strings.TrimSpace(literal.GetString())
	}
	if name == "" || utf8.RuneCountInString(name) > maxColumnName || hasSubquery(f.Expr) {
		name = fmt.Sprint("Name_exp_", position+1) // as in a view
	}
	if !a.tokens.Get(end - 2).Is("AS") { // an alias can be empty
		a.edits = append(a.edits, before(a.tokens, end, " AS "+conn.Identifier(name)))
	}
	return name
}

// items returns the values of a GROUP BY, ORDER BY or PARTITION BY.
func (a *analysis) items(s *scope, items []*ast.ByItem) (values []value) {
	for _, item := range items {
		if position, ok := item.Expr.(*ast.PositionExpr); ok && position.N >= 1 && position.N <= len(s.outputs) {
			values = append(values, s.outputs[position.N-1].value)
		} else {
			values = append(values, a.value(s, item.Expr))
		}
	}
	return values
}

// expose returns an output's value as it is seen from outside the block. An equality
// passes in only on a column that is the same in all the rows that the block combines.
func (b *block) expose(v value) value {
	// A row of a query around the block matters whatever becomes of the block's own.
	own := v.column != nil && slices.Contains(b.relations, v.column.relation)
	inside, passes, merged := v, own && !b.limited && !b.rolledUp(), b.node.Distinct
	combining := b.partitions
	if b.grouped() {
		combining = append(slices.Clip(combining), b.groups)
		v.id = b.byKeys(v.id)
		if listed, keyed := b.constantIn(v, b.groups); !listed && !keyed {
			v.sameRow, v.notNull = false, false
			if slices.ContainsFunc(v.id, b.variesInGroup) {
				v.id = nil
			}
		}
	}
	for _, by := range combining {
		listed, keyed := b.constantIn(v, by)
		passes, merged = passes && (listed || keyed), merged || !keyed
	}
	limits, column := v.limits, v.column
	v.limits, v.column, v.notNull, v.passesIn = nil, nil, v.notNull && !b.rolledUp(), v.passesIn && passes
	for _, l := range limits {
		l.merged, l.needsKeyPushdown = l.merged || merged, l.needsKeyPushdown || len(combining) > 0 || b.node.Distinct || b.dependent
		if passes {
			l.outerJoins = slices.Concat(l.outerJoins, column.relation.outerJoins)
			v.limits = append(v.limits, l)
		}
	}
	return b.exposeToPredicates(inside, v)
}

func (b *block) variesInGroup(part IDPart) bool {
	return part.Column != nil && !b.identifies(b.groups, part.Use)
}

// constantIn reports whether rows that agree in some values agree in v too: because it is
// one of them, or because they hold the key of its row.
func (b *block) constantIn(v value, by []value) (listed, keyed bool) {
	listed = v.column != nil && slices.ContainsFunc(by, func(item value) bool { return item.column == v.column })
	origin, exact := v.origin()
	return listed, exact && b.identifies(by, origin.Use)
}

// holdsKey reports whether the values tell one row of a use from every other.
func holdsKey(values []value, u *watch.Use) bool {
	var columns schema.Key
	for _, v := range values {
		if origin, exact := v.origin(); exact && origin.Use == u && !origin.Column.Nullable {
			columns = append(columns, origin.Column)
		}
	}
	return u.Table.Unique(columns) || len(u.Table.Key) > 0 && !slices.ContainsFunc(u.Table.Key, func(c *schema.Column) bool { return !slices.Contains(columns, c) })
}
