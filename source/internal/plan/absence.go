package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/statement"
)

// maxSpellings bounds the rows that are read for one key, which several may have where a condition makes it unique.
const maxSpellings = "100"

// FindRow returns the id of a root row whose key MySQL finds equal to an id's, whatever the definition's
// conditions. That is the id itself if a row has just that spelling.
func (p *Plan) FindRow(ctx context.Context, id string) (spelled string, found bool, _ error) {
	const alias = "tidemark_root"
	encoded, _ := p.IDs.EncodedKey(id)
	key := p.IDs.Key
	query := "SELECT /* tidemark:explain */ " + strings.Join(key.Select(alias), ", ") + " FROM " + p.Root().Table.Name.SQL() + " AS " + alias +
		" WHERE " + key.In(key.Of(alias), []string{encoded}) + " AND " + p.Server.Guard() + " LIMIT " + maxSpellings
	err := p.Server.Query(ctx, query, func(row conn.Row) error {
		if own, _ := key.Encode(nil, row); !found || string(own) == encoded {
			spelled, found = p.IDs.ID(string(own)), true
		}
		return nil
	})
	return spelled, found, err
}

// Exclusions returns the parts of the definition that leave out a row which FindRow has found. With an error, it returns those that were shown before it.
func (p *Plan) Exclusions(ctx context.Context, id string) (exclusions []model.Exclusion, _ error) {
	// The parsed SQL is too large to keep for each shard, so the definition is bound again.
	b := newBinder(p.setting, p.alias, p.definition)
	if _, err := b.buildAndHide(ctx); err != nil || b.mistakes != nil {
		return nil, cmp.Or(err, errors.New("the schema has just changed"))
	}
	key, _ := p.IDs.EncodedKey(id)
	stages, err := b.probes(key)
	if err != nil {
		return nil, err
	}
	// One limit holds for all the probes together, since their view holds the tables.
	ctx, cancel := context.WithTimeout(ctx, p.Server.MaxQueryTime)
	defer cancel()
	err = p.Server.Consistent(ctx, func(q conn.Querier) error {
		for i := 0; i < len(stages) && exclusions == nil; i++ {
			for _, chain := range stages[i] {
				failed, err := firstFailing(ctx, q, b.parts[0].step, key, chain)
				if err != nil {
					return err
				}
				if failed != nil {
					exclusions = append(exclusions, b.describe(*failed))
				}
			}
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("MySQL did not answer in time")
	}
	return exclusions, err
}

// firstFailing returns nil if each probe gives a row.
func firstFailing(ctx context.Context, q conn.Querier, root *join.Step, key string, chain statement.Chain) (*statement.Probe, error) {
	for _, probe := range chain {
		passes := false
		query := "SELECT /* tidemark:explain */ 1 FROM (" + root.WithKey(probe.Query, key) + " LIMIT 1) AS tidemark_probe WHERE " + q.Guard()
		err := root.Session.Query(ctx, q, query, func(conn.Row) error {
			passes = true
			return nil
		})
		if err != nil {
			return nil, err
		}
		if !passes {
			return &probe, nil
		}
	}
	return nil, nil
}

// describe hides the variables. A cut inside one's value could leave a piece too short to be known, so then the whole clause is shown.
func (b *binder) describe(probe statement.Probe) model.Exclusion {
	e, clause := probe.Exclusion, b.Hider.Text(probe.Clause)
	e.Key, e.SQL, e.After = strings.TrimPrefix(e.Key, b.key+"."), b.Hider.Text(e.SQL), b.Hider.Text(e.After)
	if clause != probe.Clause && !strings.Contains(clause, e.SQL) {
		e.SQL, e.After = clause, ""
	} else if clause != probe.Clause && !strings.Contains(clause, e.After) {
		e.After = clause
	}
	return e
}

// probes returns those of the root's statement, if it has one, and then those of its where and its required includes.
func (b *binder) probes(key string) (stages []statement.Stage, err error) {
	root := b.parts[0]
	if root.statement != nil {
		if stages, err = b.analyser.Probes(root.statement, b.graph.Root(), b.graph.IDs.Key, b.converter(root), root.clockEdits); err != nil {
			return nil, err
		}
		for _, chain := range slices.Concat(stages...) {
			for i := range chain {
				chain[i].Key = root.statementKey
			}
		}
	}
	matches := func(narrowed join.Step) string { return narrowed.Matches(key) }
	if !statement.NamesOneRow(b.graph.Root().Table, b.graph.IDs.Key) {
		return append(stages, statement.Stage{b.probeFilters(root, matches)}), nil
	}
	// There is one row, so each filter is tried by itself.
	var last statement.Stage
	for _, conjunct := range b.conjuncts(root) {
		last = append(last, b.probeWhere(root, []statement.Conjunct{conjunct}, matches))
	}
	for _, required := range root.step.Required {
		last = append(last, b.probeRequired(required, unfiltered(root.step), matches))
	}
	return append(stages, last), nil
}

func unfiltered(s *join.Step) join.Step {
	bare := *s
	bare.Where, bare.Required = "", nil
	return bare
}

func (b *binder) conjuncts(p *part) []statement.Conjunct {
	if p.where == "" {
		return nil
	}
	return b.analyser.Conjuncts(p.where, p.step.Where)
}

// probeFilters adds a part's conditions one by one, and then its required includes. query makes a probe's of the step so far.
func (b *binder) probeFilters(p *part, query func(join.Step) string) statement.Chain {
	chain, soFar := b.probeWhere(p, b.conjuncts(p), query), *p.step
	for i, required := range p.step.Required {
		soFar.Required = p.step.Required[:i]
		chain = append(chain, b.probeRequired(required, soFar, query)...)
	}
	return chain
}

func (b *binder) probeWhere(p *part, conjuncts []statement.Conjunct, query func(join.Step) string) statement.Chain {
	return statement.Cumulative(model.Exclusion{Kind: model.FailsCondition, Key: p.key + ".where"}, conjuncts, p.where, func(conditions string) string {
		narrowed := unfiltered(p.step)
		narrowed.Where = conditions
		return query(narrowed)
	})
}

// probeRequired asks for any joined row of an include, and then for one that passes its filters.
func (b *binder) probeRequired(required *join.Step, owner join.Step, query func(join.Step) string) statement.Chain {
	p := lists.First(b.parts, func(p *part) bool { return p.step == required })
	within := func(narrowed join.Step) string {
		extended := owner
		extended.Required = append(slices.Clip(owner.Required), &narrowed)
		return query(extended)
	}
	on := lists.Map(required.Join, func(pair schema.Pair) string {
		return required.Table.Name.Table + "." + pair.Own.Name + " = " + required.Parent.Table.Name.Table + "." + pair.Parents.Name
	})
	joined := model.Exclusion{Kind: model.LacksJoinedRow, Key: p.key + ".join", SQL: strings.Join(on, " AND ")}
	return append(statement.Chain{{Query: within(unfiltered(required)), Exclusion: joined}}, b.probeFilters(p, within)...)
}

// Measure reads one document by itself.
func (p *Plan) Measure(ctx context.Context, id string) (join.Cost, error) {
	key, _ := p.IDs.EncodedKey(id)
	return p.reader.Measure(ctx, key)
}
