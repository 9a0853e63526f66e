package shard

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// Past so many shards to ask for each id, users should know the cost.
const manyCandidates = 16

// Fields implements model.Plan. It has every shard's fields, each of a kind that holds all its values.
func (p *Plan) Fields() (fields []model.Field) {
	if len(p.readable) == 1 {
		return p.readable[0].plan.Fields()
	}
	for _, s := range p.readable {
		fields = mergeFields(fields, s.plan.Fields())
	}
	return fields
}

func mergeFields(into, more []model.Field) []model.Field {
	for _, f := range more {
		at := slices.IndexFunc(into, func(known model.Field) bool { return known.Name == f.Name && known.Prefix == f.Prefix })
		if at < 0 {
			at, into = len(into), append(into, model.Field{Name: f.Name, Kind: f.Kind, BuiltJSON: f.BuiltJSON, Prefix: f.Prefix, AlwaysFraction: true})
		}
		known := &into[at]
		known.Kind, known.Type, known.Dimensions = wider(known.Kind, f.Kind), cmp.Or(known.Type, f.Type), max(known.Dimensions, f.Dimensions)
		known.AlwaysFraction = known.AlwaysFraction && f.AlwaysFraction
		known.Fields = mergeFields(known.Fields, f.Fields)
	}
	return into
}

// widening lists kinds that each take the values of those before them.
var widening = []model.FieldKind{model.FieldInteger, model.FieldUnsigned, model.FieldNumber, model.FieldKeyword, model.FieldString, model.FieldText}

// wider keeps the first of two kinds that have no common one. The index then refuses the other's values, by name.
func wider(a, b model.FieldKind) model.FieldKind {
	if at := slices.Index(widening, a); at >= 0 && slices.Index(widening, b) > at {
		return b
	}
	return a
}

// Notices implements model.Plan.
func (p *Plan) Notices() []model.Finding {
	return append(p.alike(func(s *shard) []model.Finding { return s.plan.Notices() }), p.ownNotices()...)
}

// Findings is what a check says of the plan.
func (p *Plan) Findings() []model.Finding {
	findings := p.alike(func(s *shard) []model.Finding { return s.plan.Findings("indexes." + p.source(s.Shard).alias) })
	if unreadable := p.Gaps().Unreadable; unreadable != "" {
		findings = append(findings, model.NewFinding(model.Problem, "indexes."+p.alias, unreadable, "the other shards are followed meanwhile"))
	}
	return append(findings, p.ownNotices()...)
}

// alike says a thing of the first shard that it holds for, and counts the others.
func (p *Plan) alike(of func(*shard) []model.Finding) (findings []model.Finding) {
	type place struct {
		subject  string
		severity model.Severity
		nth      int
	}
	first, others := map[place]int{}, map[int]int{}
	for _, s := range p.readable {
		seen := map[place]bool{}
		for _, f := range of(s) {
			at := place{f.Subject, f.Severity, 0}
			for seen[at] {
				at.nth++
			}
			seen[at] = true
			if i, known := first[at]; known {
				others[i]++
			} else {
				first[at], findings = len(findings), append(findings, f)
			}
		}
	}
	for i, count := range others {
		findings[i].Seen += fmt.Sprintf(" (likewise in %d more of the shards)", count)
	}
	return findings
}

func (p *Plan) ownNotices() []model.Finding {
	notices, most := slices.Clone(p.unmatched), 0
	for _, g := range p.owners.groups {
		most = max(most, len(g.readable))
	}
	if most > manyCandidates {
		notices = append(notices, model.NewFinding(model.Warning, "indexes."+p.alias+".id",
			fmt.Sprintf("ids do not name their shard, so each batch of changes asks %d tables", most),
			`unless rows move between shards, give id a part that names the shard, such as "{_table}:{id}"`))
	}
	return notices
}

// Queries returns the SQL that reads one document from a shard that has it, or else from the first.
func (p *Plan) Queries(ctx context.Context, id string) (queries []string, err error) {
	if len(p.readable) > 0 {
		queries = p.readable[0].plan.Queries(id)
	}
	err = p.probe(ctx, []string{id}, []int{0}, func(_ int, s *shard) bool {
		queries = s.plan.Queries(id)
		return false
	})
	return queries, err
}

// Dependencies says how the tables of each source's first shard are followed.
func (p *Plan) Dependencies() (all []model.Dependency) {
	for _, source := range p.sources {
		if at := slices.IndexFunc(p.readable, func(s *shard) bool { return s.Source == source.number }); at >= 0 {
			all = append(all, p.readable[at].plan.Dependencies()...)
		}
	}
	return all
}
