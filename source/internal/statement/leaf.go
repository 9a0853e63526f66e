package statement

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"

	"github.com/tidemark/tidemark/source/internal/rowimage"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// maxLeafColumns bounds a predicate whose formulas are made of formulas.
const maxLeafColumns = 256

// leaf is the text of a predicate that is no AND or OR, with the formulas of derived tables written out.
type leaf struct {
	// between has the text before, between and after the columns.
	between []string
	columns []leafColumn
	// zoned and parsesDates are set if the session's time zone, or its sql_mode, may change the result.
	zoned, parsesDates bool
}

type leafColumn struct {
	input
	// user is the expression of which the column is an operand. It is nil where the predicate is not the user's text.
	user ast.Node
	// compared is set if the whole predicate is a comparison of the bare column.
	compared bool
}

func (l *leaf) write(text string) { l.between[len(l.between)-1] += text }

// add appends an operand, and reports whether it could. top is set for a formula that is the whole predicate.
func (l *leaf) add(c leafColumn, root *watch.Use, top bool) bool {
	f := c.formula
	if f == nil {
		l.columns, l.between = append(l.columns, c), append(l.between, "")
		return len(l.columns) <= maxLeafColumns
	}
	// Where a derived table has no row its column is NULL, whatever its formula makes of NULLs.
	if c.absent && !c.compared || !f.cutOut() {
		return false
	}
	l.zoned, l.parsesDates = l.zoned || f.zoned, l.parsesDates || f.parsesDates
	if !top {
		l.write("(")
	}
	for i, argument := range c.arguments(root) {
		l.write(f.between[i])
		if !l.add(leafColumn{input: argument, user: f.users[i], compared: top && f.users[i] == f.node && compares(f.node)}, root, false) {
			return false
		}
	}
	l.write(f.between[len(f.arguments)])
	if !top {
		l.write(")")
	}
	return true
}

// spell returns the predicate's text, or nil if it has none.
func (t *tracer) spell(p *predicate) *leaf {
	l := &leaf{between: []string{""}}
	for i, o := range p.operands {
		switch {
		case i > 0 && p.kind == equalValues:
			l.write(" = ")
		case i > 0:
			l.write(" AND ")
		}
		if !l.add(leafColumn{input: o, compared: p.kind == equalValues}, t.graph.Root(), p.kind == truth) {
			return nil
		}
		if p.kind == allNull {
			l.write(" IS NULL")
		}
	}
	if p.kind == equalValues {
		x, y := p.operands[0].temporal, p.operands[1].temporal
		l.parsesDates = l.parsesDates || x.hasDate() != y.hasDate()
	}
	l.zoned = l.zoned || slices.ContainsFunc(l.columns, func(c leafColumn) bool { return c.timestamp() })
	if l.zoned && t.session.Zoned || l.parsesDates && t.session.OwnDates {
		return nil
	}
	return l
}

// leaf returns the steps of a predicate that is no AND or OR, or nil. Each of its columns must be u's, or that of one traced use.
func (t *tracer) leaf(r requirement, p *predicate, u *watch.Use) []step {
	root := t.graph.Root()
	if p.kind == allNull && slices.ContainsFunc(p.operands, func(o input) bool { return o.notNull && !r.blanks(o.value) }) {
		return []step{{Step: watch.Step{Parent: root}}}
	}
	l := t.spell(p)
	if l == nil {
		return nil
	}
	own := make([]*limit, len(l.columns))
	var others []leafColumn
	var peers []schema.Key
	for i, c := range l.columns {
		limits := slices.Concat(c.limits, c.viaPeers)
		if at := slices.IndexFunc(limits, func(l limit) bool { return l.Use == u }); at >= 0 && c.boundFor(root) {
			own[i], peers = &limits[at], append(peers, limits[at].peers...)
		} else {
			others = append(others, c)
		}
	}
	steps := t.stepsToParents(r, p, l, own, others)
	if peers == nil || steps == nil {
		return steps
	}
	// Two values of a group may come from two of its rows.
	if len(l.columns)-len(others) > 1 {
		return nil
	}
	onward := plain(steps)
	for _, shared := range peers {
		steps = append(steps, step{Step: u.PeerStep(shared, onward)})
	}
	for i := range steps {
		steps[i].picked = true
	}
	return steps
}

// stepsToParents returns a leaf's step to each use that its other columns may come from, or nil.
func (t *tracer) stepsToParents(r requirement, p *predicate, l *leaf, own []*limit, others []leafColumn) (steps []step) {
	if slices.ContainsFunc(others, func(c leafColumn) bool { _, exact := c.origin(); return !exact || c.borrowed }) {
		// A picked value is from one of several columns, and no other value need be from the same row.
		if len(others) > 1 {
			return nil
		}
		for _, source := range others[0].sources {
			s, ok := t.stepOf(r, p, l, own, &source)
			if !ok {
				return nil
			}
			steps = append(steps, s)
		}
		return steps
	}
	if s, ok := t.stepOf(r, p, l, own, nil); ok {
		steps = append(steps, s)
	}
	return steps
}

// stepOf returns a leaf's step. own has the use's columns at their places, and picked, unless it is nil, stands for the one other column.
func (t *tracer) stepOf(r requirement, p *predicate, l *leaf, own []*limit, picked *Origin) (_ step, ok bool) {
	root := t.graph.Root()
	s := step{picked: picked != nil}
	sql, shown := l.between[0], l.between[0]
	// faithful is set while the text means on the tables what it means in the statement.
	faithful, merged, sought := true, false, true
	for i, c := range l.columns {
		var origin Origin
		alias := watch.OwnRow
		if own[i] != nil {
			origin, merged = own[i].Origin, merged || own[i].merged
			s.Own, s.OwnAbsent = with(s.Own, origin.Column), s.OwnAbsent || c.absent
			faithful = faithful && (p.kind == allNull || survivesImage(origin.Column, c.user) && (!own[i].merged || hasOneSpelling(origin.Column)))
		} else {
			origin, _ = c.origin()
			if picked != nil {
				origin = *picked
				faithful = faithful && (p.kind == allNull || hasOneSpelling(origin.Column) || origin.Column.Kind == schema.Text)
			}
			if !t.graph.Traced(origin.Use) || s.Parent != nil && s.Parent != origin.Use {
				return s, false
			}
			// A row of the result that lacks the root is no document.
			absent := picked != nil || origin.Use != root && (c.absent || r.blanks(c.value))
			alias, sought = watch.ParentRow, sought && c.compared
			s.Parent, s.Parents, s.ParentAbsent = origin.Use, with(s.Parents, origin.Column), s.ParentAbsent || absent
			faithful = faithful && (len(s.Parents) == 1 || !r.rollsUp(origin.Use))
		}
		if origin.Column.Zoned() || mayBeZeroDate(origin.Column) && testsForNull(c.user) {
			return s, false
		}
		sql += origin.Column.Of(alias) + l.between[i+1]
		shown += origin.Use.Table.Name.Table + "." + origin.Column.Name + l.between[i+1]
	}
	s.Predicate, s.Shown = sql, shown
	if s.Parent == nil {
		s.Parent = root
	} else if sought || p.kind == allNull {
		s.Sought = s.Parents[0]
	}
	if slices.ContainsFunc(s.Own, func(c *schema.Column) bool { return rowimage.FidelityOf(c) == rowimage.None }) {
		return s, false
	}
	if p.kind != equalValues || !s.links() || p.operands[0].formula != nil || p.operands[1].formula != nil {
		return s, faithful
	}
	// Two columns are compared as on any other path.
	pair, comparable := p.pairUp(s.Own[0], s.Parents[0])
	if !comparable {
		return s, faithful && r.text != nil && s.Own[0].Kind == s.Parents[0].Kind
	}
	s.Predicate, s.OwnAbsent, s.ParentAbsent = pair.Equal(s.Own[0].Of(watch.OwnRow), s.Parents[0].Of(watch.ParentRow)), false, false
	return s, !merged || pair.TellsNoMoreApart()
}

func with(key schema.Key, c *schema.Column) schema.Key {
	if slices.Contains(key, c) {
		return key
	}
	return append(key, c)
}

// blanks reports whether the requirement may see NULL for a value because it stands after an aggregate of no rows, or a ROLLUP.
func (r requirement) blanks(v value) bool {
	return r.text != nil && slices.ContainsFunc(r.text.blocks, func(b *block) bool {
		if !b.rolledUp() && (!b.grouped() || b.node.GroupBy != nil) {
			return false
		}
		at := b.tokens.At(r.offset)
		beforeGrouping := r.offset >= 0 && at >= b.endOfList() && at < b.clause("GROUP")
		return !beforeGrouping && slices.ContainsFunc(v.uses(), func(u *watch.Use) bool { return slices.Contains(b.allTables(), u) })
	})
}

// rollsUp reports whether some of a use's columns may be NULL in a row that has its others.
func (r requirement) rollsUp(u *watch.Use) bool {
	return r.text != nil && slices.ContainsFunc(r.text.blocks, func(b *block) bool { return b.rolledUp() && slices.Contains(b.allTables(), u) })
}

// hasOneSpelling reports whether no expression can tell apart two values of a column that are equal.
func hasOneSpelling(c *schema.Column) bool {
	return slices.Contains([]schema.Kind{schema.Integer, schema.Decimal, schema.Date, schema.Datetime, schema.Time, schema.Binary}, c.Kind)
}

// mayBeZeroDate reports whether IS NULL can hold for a value of the column, in some clauses and not in others.
func mayBeZeroDate(c *schema.Column) bool {
	return !c.Nullable && (c.Kind == schema.Date || c.Kind == schema.Datetime)
}

func testsForNull(node ast.Node) bool {
	name, _ := callOf(node)
	_, is := node.(*ast.IsNullExpr)
	return is || name == ast.IsNull
}

var takingText = strings.Fields("find_in_set concat concat_ws lower upper")

// survivesImage reports whether an expression makes the same of a column's image as of the column.
func survivesImage(c *schema.Column, user ast.Node) bool {
	name, _ := callOf(user)
	binary, _ := user.(*ast.BinaryOperationExpr)
	_, like := user.(*ast.PatternLikeOrIlikeExpr)
	switch rowimage.FidelityOf(c) {
	case rowimage.Exact:
		return true
	case rowimage.AsText:
		return like || testsForNull(user) || slices.Contains(takingText, name) || binary != nil && binary.Op == opcode.EQ && (isWord(binary.L) || isWord(binary.R))
	case rowimage.AsNumber:
		return testsForNull(user) || c.Kind != schema.Bit && c.Kind != schema.Year && (user == nil || compares(user) && !like)
	}
	return false
}

// isWord reports whether an expression is a string that MySQL cannot take for the number of an ENUM's label.
func isWord(e ast.ExprNode) bool {
	literal, ok := e.(ast.ValueExpr)
	if !ok {
		return false
	}
	text, ok := literal.GetValue().(string)
	return ok && strings.Trim(text, "0123456789+- ") != ""
}
