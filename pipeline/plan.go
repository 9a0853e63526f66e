package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// Plan says what Apply would do about each configured index, and then about each that is no longer configured.
func (n *Node) Plan(ctx context.Context) ([]model.IndexPlan, error) {
	change, err := n.sourceChange(ctx)
	if err != nil {
		return nil, err
	}
	plans, err := n.planIndexes(ctx, change, slices.Sorted(maps.Keys(n.options.Indexes))...)
	if err != nil {
		return nil, err
	}
	s, err := n.state(ctx)
	if err != nil {
		return nil, err
	}
	for _, alias := range s.EverListed() {
		if _, configured := n.options.Indexes[alias]; configured || !s.Holds(alias) {
			continue
		}
		indexes, err := n.options.Cluster.Describe(ctx, alias)
		if err != nil {
			return nil, err
		}
		plans = append(plans, model.IndexPlan{Index: alias, Action: model.PlanUnlisted, Generations: s.Owned(alias, indexes)})
	}
	return plans, nil
}

func (n *Node) planIndexes(ctx context.Context, change sourceChange, aliases ...string) (plans []model.IndexPlan, err error) {
	s, err := n.state(ctx)
	if err != nil {
		return nil, err
	}
	if change.replacesServer() {
		s.ForgetPosition()
	}
	source, err := n.options.Database.Connect(ctx, s.Checkpoint())
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	for _, alias := range aliases {
		bound, err := source.Plan(ctx, alias, n.options.Indexes[alias].ForNewIndex())
		if err != nil {
			return nil, err
		}
		target.Recount(ctx, bound, n.options.Log)
		plan, err := n.planIndex(ctx, s, alias, bound)
		if err == nil {
			plan, err = n.planDeletes(ctx, plan, s, change, source, bound)
		}
		if err == nil {
			plan.Savings, err = n.rebuildSavings(ctx, s, source, plan, bound)
		}
		if err == nil {
			plan.Texts, err = n.countTexts(ctx, s, plan, bound)
		}
		if err != nil {
			return nil, err
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (n *Node) planIndex(ctx context.Context, s *state.State, alias string, bound model.Plan) (model.IndexPlan, error) {
	wanted, plan := n.options.Indexes[alias], model.IndexPlan{Index: alias, Action: model.PlanNothing}
	indexes, err := n.options.Cluster.Describe(ctx, alias)
	if err != nil {
		return plan, err
	}
	live, exists := liveAmong(s, alias, indexes)
	if !exists { // its alias may have been removed, which a leader fixes
		live, exists = s.Live(alias)
		index, _ := state.FindIndex(indexes, live.Index())
		exists = exists && index.Definition != nil
	}
	if exists {
		plan.Changes = changes.Between(live.Definition, wanted)
	}
	if swap, open := s.OpenSwap(alias); open {
		if next, _ := s.Generation(swap.Generation); swap.Swapping || !changes.NeedRebuild(next.Definition, wanted) {
			return finishing(plan, swap, bound), nil
		}
		plan.Action, plan.Cancels = model.PlanUpdate, swap.ID
		plan.Reasons = append(plan.Reasons, fmt.Sprintf("job %s, a %s to another definition, is to be cancelled", swap.ID, swap.Kind))
	}
	added := live.Definition.KeptColumns.Lacking(bound.Columns())
	if exists && added != nil {
		plan.Reasons = append(plan.Reasons, "it would gain the columns "+strings.Join(added, ", ")+"; list under exclude those that are to stay out")
	}
	if others := state.Duplicates(indexes, live.Index()); others != nil {
		plan.Reasons = append(plan.Reasons, "the alias is to be taken off "+strings.Join(others, " and ")+", whose documents searches find too")
	}
	fill, filling := s.OpenFill(live.Index())
	if !filling {
		fill, filling = s.OpenSourceChange(live.Index())
	}
	switch {
	case !exists:
		plan.Action, plan.Rows = model.PlanCreate, bound.Estimate()
		return plan, s.CheckNameIsOurs(alias, indexes)
	case changes.NeedRebuild(live.Definition, wanted):
		return rebuilding(plan, "the definition has changed", bound), nil
	case filling:
		return finishing(plan, fill, bound), nil
	case !live.Filled && !live.Abandoned.IsZero():
		return rebuilding(plan, "its first load was cancelled", bound), nil
	case !state.HasAlias(indexes, live.Index()):
		plan.Reasons = append(plan.Reasons, "the alias does not lead to "+live.Index())
		if err := s.CheckNameIsOurs(alias, indexes); err != nil {
			return plan, err
		}
	case live.Unlisted:
		plan.Reasons = append(plan.Reasons, "it gets no changes, because the last leader's configuration lacks it")
	}
	if added != nil {
		plan.Action, plan.Rows = model.PlanRebuild, bound.Estimate()
	}
	return n.planByCluster(ctx, plan, live, bound)
}

// planByCluster adds what the index itself shows: a mapping that the columns have outgrown, and changes made by hand.
func (n *Node) planByCluster(ctx context.Context, plan model.IndexPlan, live model.Generation, bound model.Plan) (model.IndexPlan, error) {
	fit, err := n.options.Cluster.Fit(ctx, live, bound.Fields())
	if err != nil || fit.RebuildReason != "" {
		return rebuilding(plan, fit.RebuildReason, bound), err
	}
	unmet, err := n.options.Cluster.Unmet(ctx, live, n.options.Indexes[plan.Index])
	if err != nil {
		return plan, err
	}
	for _, change := range unmet {
		if !slices.ContainsFunc(plan.Changes, func(c model.KeyChange) bool { return c.Key == change.Key }) {
			plan.Changes = append(plan.Changes, change)
		}
	}
	if plan.Action == model.PlanNothing && len(plan.Changes)+len(plan.Reasons) > 0 {
		plan.Action = model.PlanUpdate
	}
	return plan, nil
}

func rebuilding(plan model.IndexPlan, reason string, bound model.Plan) model.IndexPlan {
	plan.Action, plan.Rows, plan.Reasons = model.PlanRebuild, bound.Estimate(), append(plan.Reasons, reason)
	return plan
}

func finishing(plan model.IndexPlan, job model.Job, bound model.Plan) model.IndexPlan {
	plan.Action, plan.Finishes = model.PlanFinish, job.ID
	if job.Kind != model.JobRollback {
		plan.Rows = max(0, bound.Estimate()-job.Rows)
	}
	plan.Reasons = append(plan.Reasons, fmt.Sprintf("job %s, a %s, has not ended", job.ID, job.Kind))
	return plan
}

// liveAmong finds the generation that has the alias, whether or not the state knows it.
func liveAmong(s *state.State, alias string, indexes []model.IndexInfo) (model.Generation, bool) {
	index, found := s.AliasHolder(alias, indexes)
	if !found {
		return model.Generation{}, false
	}
	if live, known := s.Generation(index.Name); known {
		return live, true
	}
	number, _ := state.GenerationNumber(alias, index.Name)
	return model.Generation{Alias: alias, Number: number, Definition: *index.Definition}, true
}
