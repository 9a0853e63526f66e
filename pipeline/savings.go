package pipeline

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// rebuildSavings returns the costs that the live generation has only because its index lacks the bookkeeping field.
// bound is the plan that a new generation would have.
func (n *Node) rebuildSavings(ctx context.Context, s *state.State, source model.Source, plan model.IndexPlan, bound model.Plan) (savings []string, _ error) {
	live, exists := s.Live(plan.Index)
	stays := plan.Action == model.PlanNothing || plan.Action == model.PlanUpdate
	if !exists || !stays || live.Definition.Bookkeeping != "" || model.BookkeepingOf(bound.Fields()) == "" {
		return nil, nil
	}
	without, err := source.Plan(ctx, plan.Index, n.options.Indexes[plan.Index])
	if err != nil {
		return nil, err
	}
	remaining := bound.Notices()
	for _, notice := range without.Notices() {
		if !slices.ContainsFunc(remaining, func(other model.Finding) bool { return other.Seen == notice.Seen }) {
			savings = append(savings, notice.Seen)
		}
	}
	return savings, nil
}
