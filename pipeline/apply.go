package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

// Apply has the leader make one index match the configuration, starting with what plan says.
// Each step is stored and can be repeated. force is that of a rebuild.
func (n *Node) Apply(ctx context.Context, plan model.IndexPlan, force bool, progress func(model.Job)) error {
	type step struct {
		action model.PlanAction
		job    string
	}
	// A step may uncover another, as when a rebuild that had begun has older settings.
	var incomplete error
	for taken := map[step]bool{}; plan.Action != model.PlanNothing; {
		next := step{plan.Action, plan.Finishes + plan.Cancels}
		if taken[next] {
			return cmp.Or(incomplete, stillDiffers(plan))
		}
		taken[next] = true
		if err := n.take(ctx, plan, force, progress); err != nil {
			return err
		}
		// Only a term that has the index as it is now listed can pass this. What it finds lacking, a later step may fix.
		_, incomplete = n.Ask(ctx, model.Request{Action: model.AskWait, Alias: plan.Index})
		plans, err := n.planIndexes(ctx, sourceChange{}, plan.Index)
		if err != nil {
			return err
		}
		plan = plans[0]
	}
	return incomplete
}

// ApplyTogether creates the indexes of for_each, or changes them in place, with one request. Each request starts a term, which
// plans every index, so one at a time would take the square of their number. It returns the plans, with what is left of those.
func (n *Node) ApplyTogether(ctx context.Context, plans []model.IndexPlan, progress func(model.Job)) ([]model.IndexPlan, error) {
	definitions := map[string]model.Definition{}
	for _, plan := range plans {
		d := n.options.Indexes[plan.Index]
		if d.ForEach.Pattern != "" && (plan.Action == model.PlanCreate || plan.Action == model.PlanUpdate && plan.Cancels == "") {
			definitions[plan.Index] = d
		}
	}
	if len(definitions) < 2 {
		return plans, nil
	}
	if _, err := n.Ask(ctx, model.Request{Action: model.AskApply, Definitions: definitions}); err != nil {
		return nil, err
	}
	aliases := slices.Sorted(maps.Keys(definitions))
	if err := n.seeLoadsThrough(ctx, aliases, progress); err != nil {
		return nil, err
	}
	_, incomplete := n.Ask(ctx, model.Request{Action: model.AskWait, Only: aliases})
	left, err := n.planIndexes(ctx, sourceChange{}, aliases...)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(left, func(plan model.IndexPlan) bool { return plan.Action != model.PlanNothing }) && incomplete != nil {
		return nil, incomplete
	}
	plans = slices.Clone(plans)
	for i, plan := range plans {
		// If the wait failed, Apply finds out for which index.
		if at, together := slices.BinarySearch(aliases, plan.Index); together && incomplete == nil {
			plans[i] = left[at]
		}
	}
	return plans, nil
}

func (n *Node) seeLoadsThrough(ctx context.Context, aliases []string, progress func(model.Job)) error {
	for _, alias := range aliases {
		s, err := n.state(ctx)
		if err != nil {
			return err
		}
		live, _ := s.Live(alias)
		if fill, open := s.OpenFill(live.Index()); open && fill.State != model.JobPaused {
			if err := n.seeThrough(ctx, fill.ID, progress); err != nil {
				return err
			}
		}
	}
	return nil
}

func stillDiffers(plan model.IndexPlan) error {
	left := slices.Clone(plan.Reasons)
	for _, change := range plan.Changes {
		left = append(left, change.Key)
	}
	return fmt.Errorf("%s still differs after its %s (%s); see whether something else changes it", plan.Index, plan.Action, strings.Join(left, "; "))
}

func (n *Node) take(ctx context.Context, plan model.IndexPlan, force bool, progress func(model.Job)) (err error) {
	definition, jobID := n.options.Indexes[plan.Index], plan.Finishes
	if plan.Cancels != "" {
		if _, err := n.Ask(ctx, model.Request{Action: model.AskCancel, JobID: plan.Cancels}); err != nil {
			return err
		}
	}
	s, err := n.state(ctx)
	if err != nil {
		return err
	}
	open, _ := s.Job(jobID)
	if open.State == model.JobPaused || open.Adopt {
		if _, err := n.Ask(ctx, model.Request{Action: model.AskResume, JobID: jobID}); err != nil {
			return err
		}
	}
	if open.Adopt { // the name cannot be listed as ours until that job ends
		return n.seeThrough(ctx, jobID, progress)
	}
	fill, err := n.Ask(ctx, model.Request{Action: model.AskApply, Alias: plan.Index, Definition: &definition})
	switch {
	case err != nil:
	case plan.Action == model.PlanRebuild:
		jobID, err = n.Ask(ctx, model.Request{Action: model.AskJob, Kind: model.JobRebuild, Alias: plan.Index, Definition: &definition, Force: force})
	case jobID == "":
		jobID = fill
	}
	if err != nil || jobID == "" {
		return err
	}
	return n.seeThrough(ctx, jobID, progress)
}

func (n *Node) seeThrough(ctx context.Context, jobID string, progress func(model.Job)) error {
	job, err := n.Watch(ctx, jobID, progress)
	if err != nil {
		return err
	}
	return job.Err()
}

// Drop has the leader delete the generations of an index, and returns when they are gone. Unless
// prune is set, it is refused while the leader's own configuration has the index.
func (n *Node) Drop(ctx context.Context, alias string, prune bool) error {
	if _, err := n.Ask(ctx, model.Request{Action: model.AskDrop, Alias: alias, Force: prune}); err != nil {
		return err
	}
	for {
		s, err := n.state(ctx)
		if err != nil || !s.Holds(alias) {
			return err
		}
		if _, again := s.Live(alias); again {
			return fmt.Errorf("%s was dropped, but a process that has it in its configuration has started since and created it again", alias)
		}
		if err := async.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// Owned returns the generations that this pipeline has created in the cluster, by alias. An alias
// that only the stored state still has comes with none. It also looks under the names in also.
// copies are the other indexes there that have the pipeline's mark.
func (n *Node) Owned(ctx context.Context, also ...string) (owned map[string][]string, copies []string, _ error) {
	s, err := n.state(ctx)
	if err != nil {
		return nil, nil, err
	}
	owned = map[string][]string{}
	aliases := slices.Concat(s.EverListed(), slices.Collect(maps.Keys(n.options.Indexes)), also)
	slices.Sort(aliases)
	for _, alias := range slices.Compact(aliases) {
		indexes, err := n.options.Cluster.Describe(ctx, alias)
		if err != nil {
			return nil, nil, err
		}
		generations := s.Owned(alias, indexes)
		if len(generations) > 0 || s.Holds(alias) {
			owned[alias] = generations
		}
		for _, index := range indexes {
			if (index.Copy || index.Definition != nil) && !slices.Contains(generations, index.Name) {
				copies = append(copies, index.Name)
			}
		}
	}
	return owned, copies, nil
}

// Foreign returns the indexes that answer to the name of a configured index, and that this pipeline did not create.
func (n *Node) Foreign(ctx context.Context, alias string) (foreign []model.IndexInfo, _ error) {
	s, err := n.state(ctx)
	if err != nil {
		return nil, err
	}
	indexes, err := n.options.Cluster.Describe(ctx, alias)
	owned := s.Owned(alias, indexes)
	for _, index := range indexes {
		if (index.Name == alias || index.HasAlias) && !slices.Contains(owned, index.Name) {
			foreign = append(foreign, index)
		}
	}
	return foreign, err
}
