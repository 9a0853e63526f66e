package tidemark

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source"
)

// Plan says how each index differs from the configuration, and changes nothing. It fails for a mistake in the configuration.
func (p *Pipeline) Plan(ctx context.Context) ([]model.IndexPlan, error) {
	if err := p.Reach(ctx, Elasticsearch, MySQL, Kafka); err != nil {
		return nil, err
	}
	p, err := p.Selected(ctx)
	if err != nil {
		return nil, err
	}
	p.expansions.planned.Store(p)
	var problems []error
	for _, f := range p.check(ctx, true, p.config.Indexes, source.CheckOptions{Following: true}) {
		if f.Severity == model.Problem {
			problems = append(problems, model.Misconfigured("", "%s", f))
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return p.node.Plan(ctx)
}

// ApplyOptions says how to apply. The functions may be nil.
type ApplyOptions struct {
	// Prune drops the indexes that are no longer configured, and the documents of such servers and tables.
	Prune bool
	// NewSource has the pipeline follow another database from now on.
	NewSource bool
	// Force lets a rebuild swap with more failures or far fewer documents.
	Force bool
	// Progress is told of the job being waited for, and Done of each index that now matches.
	Progress func(model.Job)
	Done     func(model.IndexPlan)
}

// Apply carries out what Plan returned, leading if nobody else does. It prunes last, and only
// if all else is done. If it is interrupted, a new plan has what is left.
func (p *Pipeline) Apply(ctx context.Context, plans []model.IndexPlan, options ApplyOptions) error {
	// The plans are for the entries that Plan found.
	p, err := cmp.Or(p.expansions.planned.Load(), p).Selected(ctx)
	if err != nil {
		return err
	}
	if options.Progress == nil {
		options.Progress = func(model.Job) {}
	}
	plans, err = p.node.ApplyDatabases(ctx, plans, pipeline.Consent{NewSource: options.NewSource, Prune: options.Prune, Force: options.Force})
	if err != nil {
		return err
	}
	plans = slices.DeleteFunc(slices.Clone(plans), func(plan model.IndexPlan) bool {
		return plan.Action == model.PlanNothing || plan.Action == model.PlanUnlisted && !options.Prune
	})
	err = p.node.Assist(ctx, pipeline.Duties{Capture: true, Sink: true}, func(ctx context.Context) (err error) {
		if plans, err = p.node.ApplyTogether(ctx, plans, options.Progress); err != nil {
			return err
		}
		for _, plan := range plans {
			if plan.Action == model.PlanUnlisted {
				err = p.node.Drop(ctx, plan.Index, true)
			} else {
				err = p.node.Apply(ctx, plan, options.Force, options.Progress)
			}
			if err != nil {
				return err
			}
			if options.Done != nil {
				options.Done(plan)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.CheckFailures(ctx, "")
}

// Drop deletes an index that is no longer configured, leading if nobody else does.
// It first gives confirm the names of the generations, and stops at its error.
func (p *Pipeline) Drop(ctx context.Context, index string, confirm func(generations []string) error) error {
	p, err := p.Applied(ctx)
	if err != nil {
		return err
	}
	if d, configured := p.config.Indexes[index]; configured && d.ForEach.Select != "" {
		return model.Mistake("indexes."+d.ForEach.Pattern, "%s is one of its entries", index).Fix("once the select no longer returns it, run `tidemark apply --prune`")
	} else if configured {
		return model.Mistake("indexes."+index, "the configuration still has this index").Fix("remove it there first")
	}
	if err := p.Reach(ctx, Elasticsearch, MySQL, Kafka); err != nil {
		return err
	}
	if err := p.node.Admit(ctx); err != nil {
		return err
	}
	owned, _, err := p.node.Owned(ctx, index)
	if err != nil {
		return err
	}
	generations, exists := owned[index]
	if !exists {
		return model.Mistake("", "pipeline %s has no index %q", p.config.Name, index).Fix("`tidemark plan` shows those that can be dropped")
	}
	if err := confirm(generations); err != nil {
		return err
	}
	return p.node.Assist(ctx, pipeline.Duties{Capture: true, Sink: true}, func(ctx context.Context) error { return p.node.Drop(ctx, index, false) })
}
