package pipeline

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/compare"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/pacing"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

var errAliasMoved = errors.New("the alias has moved")

// Verify compares the live generation of alias with MySQL and writes nothing. While a leader
// runs, it reports only what survives a barrier. If the alias moves meanwhile, it starts over.
func (n *Node) Verify(ctx context.Context, alias string, progress func(model.Job)) (model.Report, error) {
	for {
		report, err := n.verifyLive(ctx, alias, progress)
		if !errors.Is(err, errAliasMoved) {
			return report, err
		}
	}
}

func (n *Node) verifyLive(ctx context.Context, alias string, progress func(model.Job)) (model.Report, error) {
	shown := model.Job{Kind: model.JobVerify, Alias: alias, State: model.JobRunning}
	err := n.withLive(ctx, alias, func(source model.Source, t *target.Target, lease model.Lease) error {
		target.Recount(ctx, t.Plan, n.options.Log)
		c := n.comparison(source, t, &shown, progress)
		if state.Alive(lease) && state.Incomplete(t.Generation) == nil {
			// A barrier covers the generation that has the alias, and not one that has lost it.
			c.Barrier = func(ctx context.Context) error {
				if err := n.waitWhileLed(ctx, alias); err != nil {
					return err
				}
				return n.checkServes(ctx, t.Generation)
			}
			if err := c.Barrier(ctx); err != nil {
				return err
			}
		}
		if err := n.compare(ctx, c); err != nil {
			return err
		}
		return n.checkServes(ctx, t.Generation)
	})
	return shown.Report, err
}

// checkServes fails unless searches of the alias find just that generation's documents.
func (n *Node) checkServes(ctx context.Context, g model.Generation) error {
	indexes, err := retry.Value(ctx, n.options.Log, "look up the alias", func() ([]model.IndexInfo, error) {
		return n.options.Cluster.Describe(ctx, g.Alias)
	})
	if err != nil {
		return err
	}
	if !state.HasAlias(indexes, g.Index()) {
		return errAliasMoved
	}
	if others := state.Duplicates(indexes, g.Index()); others != nil {
		return fmt.Errorf("%s also leads to %s, whose documents searches find too; run `tidemark apply`", g.Alias, strings.Join(others, " and "))
	}
	return nil
}

// VerifyAgainst compares what the configured definition of alias would write with
// any index, or alias of one, and counts the differences by field.
func (n *Node) VerifyAgainst(ctx context.Context, alias, other string, progress func(model.Job)) (_ model.Report, err error) {
	o := n.options
	definition, err := n.Definition(alias)
	if err != nil {
		return model.Report{}, err
	}
	var foreign target.Foreign
	if foreign.Pipelines, err = o.Cluster.PipelinesOf(alias, definition); err != nil {
		return model.Report{}, err
	}
	if foreign.Index, err = o.Cluster.Resolve(ctx, other); err != nil {
		return model.Report{}, err
	}
	source, err := o.Database.Connect(ctx, model.Position{})
	if err != nil {
		return model.Report{}, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	plan, err := source.Plan(ctx, alias, definition)
	if err != nil {
		return model.Report{}, err
	}
	t := target.New(model.Generation{Alias: alias, Definition: definition}, plan, o.Cluster, o.PageSize, o.Log)
	t.PointAt(foreign)
	target.Recount(ctx, plan, o.Log)
	shown := model.Job{Kind: model.JobVerify, Alias: alias, State: model.JobRunning}
	c := n.comparison(source, t, &shown, progress)
	c.ByField = true
	err = n.compare(ctx, c)
	return shown.Report, err
}

// comparison returns one that writes nothing, is paced like a job, and shows its progress as that.
func (n *Node) comparison(source model.Source, t *target.Target, shown *model.Job, progress func(model.Job)) *compare.Comparison {
	o := n.options
	shown.Total = t.Plan.Estimate()
	limit := job.NewRateLimit(o.MaxRowsPerSecond, o.PageSize)
	return &compare.Comparison{
		Target: t, Progress: &shown.JobProgress, Log: o.Log,
		Found: func(context.Context, []string) error { return nil },
		Pace: func(ctx context.Context, rows int) error {
			err := job.YieldWhileBusy(ctx, source, o.Log, func(why string) {
				shown.Waiting = why
				progress(*shown)
			})
			if err != nil || limit == nil {
				return err
			}
			return limit.WaitN(ctx, rows)
		},
	}
}

func (n *Node) compare(ctx context.Context, c *compare.Comparison) error {
	t := c.Target
	c.Pacer = pacing.New(n.options.Lanes)
	var pacer sync.WaitGroup
	defer pacer.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pacer.Go(func() {
		_ = c.Pacer.Run(ctx, n.options.Cluster, func() []string { return []string{t.Index} }, n.options.Log) // it ends only with ctx
	})
	if err := n.options.Cluster.Refresh(ctx, []string{t.Index}); err != nil {
		return err
	}
	if err := c.Run(ctx); err != nil {
		return err
	}
	return state.GapError(t.Index, t.Plan.Gaps())
}

// waitWhileLed passes a barrier, or returns once there is no leader to hold one.
func (n *Node) waitWhileLed(ctx context.Context, alias string) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for {
			s, err := n.state(waiting)
			if err != nil {
				return
			}
			if lease := s.Document().Lease; time.Since(lease.RenewedAt) > 2*lease.Duration || async.Sleep(waiting, time.Second) != nil {
				return
			}
		}
	}()
	_, err := n.Ask(waiting, model.Request{Action: model.AskWait, Alias: alias, IgnoreReplication: true, SkipEmbeddings: true})
	if errors.Is(err, context.Canceled) {
		return ctx.Err()
	}
	return err
}

// withLive lends use the live generation of alias, planned as it was built.
func (n *Node) withLive(ctx context.Context, alias string, use func(model.Source, *target.Target, model.Lease) error) (err error) {
	o := n.options
	configured, err := n.Definition(alias)
	if err != nil {
		return err
	}
	if err := n.Admit(ctx); err != nil {
		return err
	}
	live, err := n.findLive(ctx, alias, configured)
	if err != nil {
		return err
	}
	source, err := o.Database.Connect(ctx, live.checkpoint)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	plan, err := source.Plan(ctx, alias, live.Definition)
	if err != nil {
		return err
	}
	if err := n.recallShards(ctx, live.Generation, plan); err != nil {
		return err
	}
	return use(source, target.New(live.Generation, plan, o.Cluster, o.PageSize, o.Log), live.lease)
}

// liveIndex is the generation that has an alias, with what the state said when it was found.
type liveIndex struct {
	model.Generation
	checkpoint model.Position
	lease      model.Lease
}

func (n *Node) findLive(ctx context.Context, alias string, configured model.Definition) (liveIndex, error) {
	doc, _, err := n.options.Store.State().Load(ctx)
	if err != nil {
		return liveIndex{}, err
	}
	indexes, err := n.options.Cluster.Describe(ctx, alias)
	if err != nil {
		return liveIndex{}, err
	}
	live, found := liveAmong(state.New(doc, job.Traits), alias, indexes)
	if !found {
		return liveIndex{}, fmt.Errorf("%s has no index that this pipeline built; run `tidemark run --once` first", alias)
	}
	live.Definition.Unverified = state.Unverified(live.Definition, configured)
	return liveIndex{live, doc.Checkpoint, doc.Lease}, nil
}

// recallShards keeps a shard that the user can no longer see from passing for one that was dropped.
func (n *Node) recallShards(ctx context.Context, g model.Generation, plan model.Plan) error {
	rosters, _, err := n.options.Store.Rosters().Load(ctx)
	if err != nil {
		return err
	}
	return plan.Recall(ctx, rosters[g.Roster])
}
