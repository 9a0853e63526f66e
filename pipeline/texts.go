package pipeline

import (
	"context"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
)

// countTexts returns how many texts the plan's load would send, or nil if there is no load with embeddings.
func (n *Node) countTexts(ctx context.Context, s *state.State, plan model.IndexPlan, bound model.Plan) (*model.TextCount, error) {
	o := n.options
	wanted := o.Indexes[plan.Index]
	if len(wanted.Embeddings) == 0 || plan.Action != model.PlanCreate && plan.Action != model.PlanRebuild {
		return nil, nil
	}
	indexes, err := o.Cluster.Describe(ctx, plan.Index)
	if err != nil {
		return nil, err
	}
	var lender *target.Target
	if live, exists := liveAmong(s, plan.Index, indexes); exists {
		probing, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		// One that is closed or red lends nothing to the load either.
		if _, err := o.Cluster.Count(probing, live.Index()); err == nil {
			lender = target.New(live, nil, o.Cluster, o.PageSize, o.Log)
		}
	}
	t := target.New(model.Generation{Alias: plan.Index, Definition: wanted}, bound, o.Cluster, o.PageSize, o.Log)
	count, exact, err := vector.CountUnsent(ctx, t, lender)
	return &model.TextCount{Count: count, Exact: exact}, err
}
