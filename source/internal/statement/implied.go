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

// Some values tell a table's rows apart although they are not its key. They may equal it, as l.t_id does after
// JOIN l ON l.t_id = t.id, or lack only a part of it that is constant, as with WHERE stage = 1.

// constantsIn returns the columns of some relations that have one value in all the rows that pass a condition.
func (a *analysis) constantsIn(s *scope, e ast.ExprNode, among []*Relation) []Origin {
	var x, y ast.ExprNode
	switch n := unbracketed(e).(type) {
	case *ast.BinaryOperationExpr:
		if n.Op == opcode.LogicAnd {
			return slices.Concat(a.constantsIn(s, n.L, among), a.constantsIn(s, n.R, among))
		} else if n.Op == opcode.EQ || n.Op == opcode.NullEQ {
			x, y = n.L, n.R
		}
	case *ast.PatternInExpr:
		if !n.Not && len(n.List) == 1 {
			x, y = n.Expr, n.List[0]
		}
	}
	if !isName(x) {
		x, y = y, x
	}
	f := a.fieldOf(s, x)
	if f == nil || !slices.Contains(among, f.relation) || !slices.Contains(s.relations, f.relation) {
		return nil
	}
	if origin, exact := f.origin(); exact && equalsOneValue(origin.Column, y) {
		return []Origin{origin}
	}
	return nil
}

// equalsOneValue reports whether an expression is a literal that is compared as a unique key compares the column. Many texts equal a number.
func equalsOneValue(c *schema.Column, e ast.ExprNode) bool {
	if signed, is := unbracketed(e).(*ast.UnaryOperationExpr); is && signed.Op == opcode.Minus && c.Kind == schema.Integer {
		e = signed.V
	}
	literal, is := unbracketed(e).(ast.ValueExpr)
	if !is {
		return false
	}
	switch value := literal.GetValue().(type) {
	case int64, uint64:
		return slices.Contains([]schema.Kind{schema.Integer, schema.Decimal, schema.Bit, schema.Year}, c.Kind)
	case string:
		return slices.Contains([]schema.Kind{schema.Text, schema.Enum, schema.Binary, schema.Date}, c.Kind) || c.Kind == schema.Integer && strings.Trim(value, digits) == ""
	}
	return false
}

// Constants returns the columns that have one value in all the rows of a relation that pass a condition, which may be "".
func (an *Analyser) Constants(over *Relation, where string) (constants []Origin) {
	if over.query != nil && over.query.block != nil {
		constants = over.query.block.constants
	}
	where, refusal := an.admit("", where)
	tree, err := an.parser().ParseOneStmt(Condition.lead()+an.standInFor(where).sql, "", "")
	if query, ok := tree.(*ast.SelectStmt); ok && refusal == nil && err == nil {
		s := &scope{relations: []*Relation{over}, columns: over.fields}
		return slices.Concat(constants, (&analysis{Analyser: an}).constantsIn(s, query.Where, s.relations))
	}
	return constants
}

// settleEqualities runs once the block's conditions have been read.
func (b *block) settleEqualities() {
	for _, r := range b.relations {
		if r.query != nil && r.query.block != nil {
			b.constants = append(b.constants, r.query.block.constants...)
		}
	}
	for _, e := range b.equalities {
		x, exact := e.limited.origin()
		y, alsoExact := e.by.origin()
		own := slices.Contains(b.relations, e.limited.relation) && slices.Contains(b.relations, e.by.relation)
		// The rows that an outer join fills with NULLs would make one group.
		neverAbsent := !slices.ContainsFunc(e.limited.relation.outerJoins, func(join *outerJoin) bool { return !join.rejected })
		if exact && alsoExact && own && alike(x.Column, y.Column) && (neverAbsent || slices.Contains(b.equalities, equality{e.by, e.limited})) {
			b.alwaysEqual = append(b.alwaysEqual, e, equality{e.by, e.limited})
		}
	}
}

// withImplied adds to some values the columns in which the block's rows agree if they agree in those.
func (b *block) withImplied(values []value) []value {
	values = slices.Clone(values)
	add := func(v value) {
		origin, _ := v.origin()
		if !slices.ContainsFunc(values, func(known value) bool { its, _ := known.origin(); return its == origin && known.column == v.column }) {
			values = append(values, v)
		}
	}
	for i := 0; i < len(values); i++ {
		for _, e := range b.alwaysEqual {
			if e.limited == values[i].column {
				add(e.by.read())
			}
		}
		origin, exact := values[i].origin()
		if spelled := lists.Filter(values[i].id, func(part IDPart) bool { return part.Column != nil }); !exact && len(spelled) == 1 && spelled[0].Column.Kind == schema.Integer {
			add(value{sources: []Origin{spelled[0].Origin}, sameRow: true})
		}
		// Only a column that is never NULL shows that the table has a row there.
		for _, constant := range b.constants {
			if exact && constant.Use == origin.Use && !origin.Column.Nullable {
				add(value{sources: []Origin{constant}, sameRow: true})
			}
		}
	}
	return values
}

// identifies reports whether some values tell one row of a use from every other among the block's rows.
func (b *block) identifies(values []value, u *watch.Use) bool {
	return holdsKey(values, u) || holdsKey(b.withImplied(values), u)
}

// byKeys returns an id in which a column that the block groups by gives way to the key that it equals.
func (b *block) byKeys(id []IDPart) []IDPart {
	id = slices.Clone(id)
	for i := range id {
		for _, e := range b.alwaysEqual {
			own, _ := e.limited.origin()
			key, _ := e.by.origin()
			plain := own.Column.Kind == schema.Integer && !own.Column.PrintsOtherwise() && !key.Column.PrintsOtherwise()
			if own == id[i].Origin && plain && b.variesInGroup(id[i]) && b.identifies(b.groups, key.Use) {
				id[i].Origin = key
			}
		}
	}
	return id
}

// groupBy returns the values of a GROUP BY. A bare name means a table's column if just one has that name, and else an output.
func (a *analysis) groupBy(s *scope, items []*ast.ByItem) (values []value) {
	for _, item := range items {
		narrowed := *s
		if name, is := item.Expr.(*ast.ColumnNameExpr); is && name.Name.Table.O == "" && len(named(s.outputs, name.Name.Name.O)) == 1 {
			if len(named(s.columns, name.Name.Name.O)) == 1 {
				narrowed.outputs = nil
			} else {
				narrowed.columns = nil
			}
		}
		values = append(values, a.items(&narrowed, []*ast.ByItem{item})...)
	}
	return values
}
