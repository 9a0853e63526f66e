package statement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// Probe is a start of a definition's SQL. If its query gives no row for a key, neither does the whole.
type Probe struct {
	// Query may hold lists of keys for sqltext.FillKeys.
	Query string
	// Exclusion is the part that it adds to the probe before it, and Clause all that this was cut from.
	model.Exclusion
	Clause string
}

// Chain is probes that each add to the last. The first that gives no row is a reason.
type Chain []Probe

// Stage is chains that give reasons of their own. Its queries hold all of the earlier stages.
type Stage []Chain

// Conjunct is one of the conditions that AND joins, as a person reads it and as MySQL runs it.
type Conjunct struct{ Shown, SQL string }

// Conjuncts cuts a condition at its ANDs. run is the written text with its edits.
func (an *Analyser) Conjuncts(written, run string) (conjuncts []Conjunct) {
	tree := an.Condition(written)
	own, edited := an.Mode.Tokenize(written), sqltext.Tokenize(run)
	whole := span{0, len(own)}
	parts, editedParts := conjunctsOf(own, whole, tree), splitAtAnd(edited, span{0, len(edited)})
	if len(parts) != len(editedParts) { // an edit has added an AND
		return []Conjunct{{shown(own, whole, "", nil), run}}
	}
	for i, part := range editedParts {
		conjuncts = append(conjuncts, Conjunct{shown(own, parts[i].span, "", nil), sqltext.Enclosed(run[edited[part.first].Start:edited[part.end-1].End()])})
	}
	return conjuncts
}

// Cumulative returns a probe for each of the conjuncts together with those before it. query takes them joined.
func Cumulative(exclusion model.Exclusion, conjuncts []Conjunct, clause string, query func(conditions string) string) (chain Chain) {
	var passed, conditions []string
	for _, c := range conjuncts {
		conditions = append(conditions, c.SQL)
		exclusion.SQL, exclusion.After = c.Shown, strings.Join(passed, " AND ")
		chain = append(chain, Probe{query(strings.Join(conditions, " AND ")), exclusion, clause})
		passed = append(passed, c.Shown)
		if tokens := sqltext.Tokenize(c.Shown); tokens.Find(0, "OR", "XOR") < len(tokens) {
			passed[len(passed)-1] = "(" + c.Shown + ")"
		}
	}
	return chain
}

// prober cuts a statement into probes.
type prober struct {
	*Select
	database string
	root     *watch.Use
	// unique is set if a key names at most one row of the root.
	unique bool
	zone   schema.Converter
	more   []sqltext.Edit
	// err is the first error of run.
	err error
}

// Probes returns the stages of a statement that Restrict has kept to a root, from the root's own SELECT outwards.
// zone and more are those of InZone.
func (an *Analyser) Probes(s *Select, root *watch.Use, key schema.Key, zone schema.Converter, more []sqltext.Edit) (stages []Stage, _ error) {
	p := &prober{Select: s, database: an.Database, root: root, unique: NamesOneRow(root.Table, key), zone: zone, more: more}
	b, through := s.find(root)
	restriction := sqltext.Keys(lists.Map(key, func(c *schema.Column) string { return named(through.fields, c.Name)[0].sql() }))
	for b != nil {
		stages = append(stages, p.ofRows(b, through, restriction))
		if b.node.Having != nil {
			stages = append(stages, Stage{p.ofGroups(b)})
		}
		inner := b
		b, restriction = b.parent, "TRUE" // the derived table has the keys
		if b != nil {
			through = lists.First(b.relations, func(r *Relation) bool { return r.query != nil && r.query.block == inner })
		}
	}
	return stages, p.err
}

// NamesOneRow reports whether the columns are unique with no help from a condition.
func NamesOneRow(t *schema.Table, key schema.Key) bool {
	return slices.Equal(key, t.Key) || t.UniqueIndexAmong(key) != ""
}

// ofRows probes a block's joins and its WHERE. A condition on the root alone is tried without the joins.
func (p *prober) ofRows(b *block, through *Relation, restriction string) (stage Stage) {
	from := span{b.endOfList() + 1, b.clause("WHERE")}
	rowsOf := func(tables string) func(string) string {
		return func(conditions string) string {
			return p.amongCommonTables(b, "SELECT 1 FROM "+tables+" WHERE "+restriction+" AND "+conditions)
		}
	}
	var joined []Conjunct
	where, exclusion := span{from.end + 1, b.clause("GROUP")}, model.Exclusion{Kind: model.FailsCondition}
	if b.node.Where == nil {
		return Stage{p.ofJoins(b, from, through, rowsOf)}
	}
	for _, c := range conjunctsOf(p.tokens, where, b.node.Where) {
		own := Conjunct{p.shown(c.span), "(" + p.run(c.span, b) + ")"}
		if through != nil && through.use == p.root && p.unique && (len(b.relations) == 1 || p.readsOnlyRoot(c.tree)) {
			stage = append(stage, Cumulative(exclusion, []Conjunct{own}, p.shown(where), rowsOf(p.rootAlone(through))))
		} else {
			joined = append(joined, own)
		}
	}
	return append(stage, append(p.ofJoins(b, from, through, rowsOf), Cumulative(exclusion, joined, p.shown(where), rowsOf(p.run(from, b)))...))
}

func (p *prober) rootAlone(r *Relation) string {
	name := p.root.Table.Name.SQL()
	if r.qualifier == name {
		return name
	}
	return name + " AS " + r.qualifier
}

func (p *prober) readsOnlyRoot(e ast.ExprNode) bool {
	only := !hasSubquery(e)
	e.Accept(visitor(func(node ast.Node) bool {
		if _, names := node.(*ast.ColumnNameExpr); names {
			only = only && slices.ContainsFunc(p.Mentions, func(m Mention) bool { return m.Offset == node.OriginTextPosition() && m.Use == p.root })
		}
		return only
	}))
	return only
}

// ofJoins probes each start of the list of tables that has the root, and can lose it.
func (p *prober) ofJoins(b *block, from span, through *Relation, rowsOf func(string) func(string) string) (chain Chain) {
	steps := joinSteps(p.tokens, from)
	if steps == nil || steps[len(steps)-1].tables != len(b.relations) {
		steps = []joinStep{{from, from, len(b.relations)}}
	}
	place := slices.Index(b.relations, through)
	for i, step := range slices.DeleteFunc(steps, func(s joinStep) bool { return s.tables <= place }) {
		if i == 0 {
			step.own = step.soFar
		}
		if p.tokens[step.own.first].Is("LEFT") || step.tables == 1 && !p.root.ByPartition {
			continue
		}
		exclusion := model.Exclusion{Kind: model.LacksJoinedRow, SQL: p.shown(step.own)}
		chain = append(chain, Probe{rowsOf(p.run(step.soFar, b))("TRUE"), exclusion, p.shown(from)})
	}
	return chain
}

// ofGroups probes a block's HAVING. That may name the select list, so the whole block runs.
func (p *prober) ofGroups(b *block) Chain {
	having, windows := span{b.clause("HAVING") + 1, b.clause("WINDOW")}, span{b.clause("WINDOW"), b.clause("ORDER")}
	conjuncts := lists.Map(conjunctsOf(p.tokens, having, b.node.Having.Expr), func(c conjunct) Conjunct {
		return Conjunct{p.shown(c.span), "(" + p.run(c.span, b) + ")"}
	})
	return Cumulative(model.Exclusion{Kind: model.FailsHaving}, conjuncts, p.shown(having), func(conditions string) string {
		return p.amongCommonTables(b, p.run(span{b.start, having.first - 1}, nil)+" HAVING "+conditions+" "+p.run(windows, b))
	})
}

// amongCommonTables lets a query see the common table expressions that a block can.
func (p *prober) amongCommonTables(b *block, query string) string {
	for ; b != nil; b = b.parent {
		if with := b.withClause(); with.first < with.end {
			query = p.run(with, nil) + " SELECT 1 FROM (" + query + " LIMIT 1) AS tidemark_probe"
		}
	}
	return query
}

func (p *prober) shown(s span) string { return shown(p.tokens, s, p.database, p.Bare) }

// run returns a span as MySQL must run it: with the edits between the tokens around it, but for one block's restrictions.
func (p *prober) run(s span, unrestricted *block) string {
	if s.first == s.end {
		return ""
	}
	from, to := p.tokens.Get(s.first-1).End(), len(p.SQL)
	if s.end < len(p.tokens) {
		to = p.tokens[s.end].Start
	}
	within := func(edits []sqltext.Edit) []sqltext.Edit {
		return lists.Map(lists.Filter(edits, func(e sqltext.Edit) bool { return e.Start >= from && e.End <= to }), func(e sqltext.Edit) sqltext.Edit {
			return sqltext.Edit{Start: e.Start - from, End: e.End - from, Text: e.Text}
		})
	}
	restrictions := lists.FlatMap(lists.Filter(p.blocks, func(b *block) bool { return b != unrestricted }), (*block).restrictionEdits)
	part := &Text{SQL: p.SQL[from:to], edits: within(slices.Concat(restrictions, p.edits)), opens: within(p.opens), closes: within(p.closes)}
	sql, _, err := part.InZone(p.key, p.zone, within(p.more)...)
	p.err = cmp.Or(p.err, err)
	return sql + "\n"
}
