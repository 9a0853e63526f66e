package shard

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// WhyAbsent implements model.Plan.
func (p *Plan) WhyAbsent(ctx context.Context, id string) (absence model.Absence) {
	var candidates []*shard
	for _, s := range p.readable {
		if s.plan.CouldHold(id) {
			candidates = append(candidates, s)
		} else if form := s.plan.IDs.Form(); !slices.Contains(absence.IDForms, form) {
			absence.IDForms = append(absence.IDForms, form)
		}
	}
	if candidates != nil {
		absence.IDForms = nil
	}
	for _, s := range candidates {
		spelled, found, err := s.plan.FindRow(ctx, id)
		switch {
		case err != nil:
			return model.Absence{Error: err.Error()}
		case found && spelled == id:
			return s.whyLeftOut(ctx, id)
		case found:
			absence.OtherID = cmp.Or(absence.OtherID, spelled)
		}
		if table := s.rootName(); !slices.Contains(absence.Searched, table) {
			absence.Searched = append(absence.Searched, table)
		}
	}
	return absence
}

func (s *shard) whyLeftOut(ctx context.Context, id string) model.Absence {
	exclusions, err := s.plan.Exclusions(ctx, id)
	for i := 0; i < len(exclusions) && s.Source > 0; i++ {
		exclusions[i].Key = fmt.Sprintf("sources[%d].%s", s.Source-1, exclusions[i].Key)
	}
	absence := model.Absence{Table: s.rootName(), Exclusions: exclusions}
	if err != nil {
		absence.Error = err.Error()
	}
	return absence
}

func (s *shard) rootName() string {
	if s.Server != "" {
		return s.plan.Root().Table.Name.String() + " on " + s.Server
	}
	return s.plan.Root().Table.Name.String()
}
