package delegate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

// capture is a delegate's work on one server in one epoch. It is its dispatcher's flow.Recorder.
type capture struct {
	Config
	server string
	epoch  watermark.Epoch
	// changed signals news for the leader, and assigned news from it.
	changed, assigned chan struct{}

	mu         sync.Mutex
	assignment model.Assignment
	outcome    model.Outcome
	// behind has the indexes with a catch-up among what was deferred since the last save.
	behind map[string]bool
	// work is nil until the server is being followed.
	work *work
}

// work is the delegate's own stretch of the path.
type work struct {
	// targets has nil for a generation with no readable shard on the server.
	targets    target.Set
	feed       model.Feed
	lanes      *flow.Lanes
	dispatcher *flow.Dispatcher
}

func newCapture(c Config, server string, epoch watermark.Epoch) *capture {
	c.Log = c.Log.With("server", server)
	return &capture{
		Config: c, server: server, epoch: epoch, outcome: model.Outcome{Epoch: epoch}, behind: map[string]bool{},
		changed: make(chan struct{}, 1), assigned: make(chan struct{}, 1),
	}
}

// run returns when the work has ended, and the leader has been told why.
func (c *capture) run(ctx context.Context) {
	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return c.speak(running, c.changed, func() error { return c.save(running) }) })
	tasks.Go(func() error {
		return c.listen(running, nil, func() (model.Stamp, bool, error) { return c.read(running) })
	})
	tasks.Go(func() error { return c.follow(running) })
	err := tasks.Wait()
	c.mu.Lock()
	c.outcome.Ended, c.outcome.Lost = err.Error(), errors.Is(err, model.ErrEventsLost)
	c.outcome.Faulty = !model.EndsTerm(err) && !errors.Is(err, errSilent)
	if ctx.Err() != nil {
		c.outcome.Ended = "it is stopping"
	} else if c.outcome.Faulty {
		c.Log.Warn("cannot capture the server; the leader takes it back", "error", err)
	}
	c.mu.Unlock()
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingPatience)
	defer cancel()
	if err := c.save(parting); err != nil && !errors.Is(err, model.ErrDeposed) {
		c.Log.Warn("cannot tell the leader that capture has stopped; it finds out after a lease", "error", err)
	}
}

func (c *capture) save(ctx context.Context) error {
	stored, stamp, err := c.Store.Outcome(c.server).Load(ctx)
	if err != nil {
		return err
	} else if stored.Epoch > c.epoch {
		return model.ErrDeposed
	}
	c.mu.Lock()
	outcome, w := c.outcome, c.work
	outcome.Done = slices.Clone(outcome.Done)
	clear(c.behind)
	c.mu.Unlock()
	if w != nil { // the offsets are read last, so they cover the position and the steps
		outcome.Published, outcome.Progress, outcome.Ends = w.lanes.Published(), w.dispatcher.LiveProgress(), w.lanes.Outlet().Kafka.State().Ends
	}
	return c.Store.Outcome(c.server).Save(ctx, outcome, stamp)
}

func (c *capture) read(ctx context.Context) (stamp model.Stamp, news bool, err error) {
	assignment, stamp, err := c.Store.Assignment(c.server).Load(ctx)
	if assignment.Epoch > c.epoch {
		return stamp, false, model.ErrDeposed
	} else if err != nil || assignment.Epoch < c.epoch {
		return model.Stamp{}, false, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if assignment.Revision < c.assignment.Revision { // a replica of the state index may be a save behind
		return stamp, false, nil
	}
	if taken := min(assignment.Recorded-c.outcome.Recorded, len(c.outcome.Deferred)); taken > 0 {
		c.outcome.Deferred, c.outcome.Recorded = c.outcome.Deferred[taken:], c.outcome.Recorded+taken
	}
	c.outcome.Done = slices.DeleteFunc(c.outcome.Done, func(number int) bool {
		return !slices.ContainsFunc(assignment.Steps, func(s model.Step) bool { return s.Number == number })
	})
	c.assignment = assignment
	async.Notify(c.assigned)
	return stamp, len(assignment.Steps) > 0, nil
}

// Defer implements flow.Recorder.
func (c *capture) Defer(deferred model.Deferred) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// An index that is behind defers with every batch, and one report in each save says as much.
	if deferred.CatchUp && c.behind[deferred.Index] {
		return
	}
	c.behind[deferred.Index] = c.behind[deferred.Index] || deferred.CatchUp
	c.outcome.Deferred = append(c.outcome.Deferred, deferred)
}

// Confirm implements flow.Recorder.
func (c *capture) Confirm(position model.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcome.Position = &position
}

func (c *capture) finish(step model.Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcome.Done = append(c.outcome.Done, step.Number)
	async.Notify(c.changed)
}

// next returns the assignment once it has been read again.
func (c *capture) next(ctx context.Context) (model.Assignment, error) {
	err := async.Await(ctx, c.assigned)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.assignment, err
}

// follow returns why it stopped.
func (c *capture) follow(ctx context.Context) (err error) {
	assignment, err := c.next(ctx)
	if err != nil {
		return err
	}
	source, err := c.Database.ConnectTo(ctx, c.server, assignment.Identity, assignment.From)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	w, err := c.prepare(ctx, source, assignment)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.work = w
	c.mu.Unlock()
	c.Log.Info("capturing for the leader", "epoch", c.epoch)

	delivering, stopDelivery := context.WithCancel(ctx)
	defer stopDelivery()
	delivery, delivering := errgroup.WithContext(delivering)
	delivery.Go(func() error { return w.dispatcher.Run(delivering) })
	w.lanes.Start(delivering, delivery)
	intake, taking := errgroup.WithContext(delivering)
	intake.Go(func() error { return w.feed.Run(taking) })
	intake.Go(func() error { return c.takeSteps(taking, w, intake) })
	intake.Go(func() error { return w.lanes.Pacer.Run(taking, c.Cluster, c.served, c.Log) })
	err = intake.Wait()
	if delivering.Err() != nil {
		return cmp.Or(delivery.Wait(), err)
	}
	// A feed's last changes may say why it cannot be resumed where it was.
	defer time.AfterFunc(partingPatience, stopDelivery).Stop()
	_ = w.dispatcher.Confirm(delivering) // the next term repeats what is not confirmed
	stopDelivery()
	if failure := delivery.Wait(); errors.Is(failure, model.ErrEventsLost) {
		return failure
	}
	return err
}

func (c *capture) served() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.assignment.Served
}

func (c *capture) prepare(ctx context.Context, source model.Source, assignment model.Assignment) (*work, error) {
	w := &work{}
	var followed target.Set
	for _, g := range assignment.Generations {
		var t *target.Target
		var roster model.Roster
		plan, err := source.Plan(ctx, g.Alias, g.Definition)
		if err == nil {
			t = target.New(model.Generation{Alias: g.Alias, Number: g.Number, Definition: g.Definition}, plan, c.Cluster, c.Tuning.PageSize, c.Log)
			t.Following.Store(g.Following)
			plan.WatchForDrops(g.Departed)
			roster, followed = plan.Roster(), append(followed, t)
		} else if !model.IsError[*model.ConfigError](err) {
			return nil, err
		}
		w.targets = append(w.targets, t)
		if roster.ReadableOn(c.server).Digest() != g.Shards {
			return nil, fmt.Errorf("the shards of %s are not as the leader found them", g.Alias)
		}
	}
	publisher, lost, err := c.Transport.Open(ctx, c.epoch, model.TransportState{Topic: c.Transport.Topic(), Ends: assignment.Partitions})
	switch {
	case err != nil:
		return nil, err
	case lost:
		return nil, model.ErrEventsLost
	case len(publisher.State().Ends) != len(assignment.Partitions):
		return nil, model.Replan("the Kafka topic has grown")
	}
	if w.feed, err = source.Follow(ctx, assignment.From, followed.Plans(), nil); err != nil {
		return nil, err
	}
	w.lanes = flow.NewLanes(c.Tuning, c.epoch, followed, flow.Outlet{Publish: publisher.Publish, Kafka: publisher}, c.Counters, c.Log)
	c.Embedder.ShareRate(assignment.Processes)
	attachers, err := c.Embedder.Attachers(followed, assignment.Lenders, c.Cluster)
	if err != nil {
		return nil, err
	}
	w.lanes.AttachVectors(attachers)
	w.dispatcher = flow.NewDispatcher(w.feed, followed, w.lanes, c, c.Counters, c.Log)
	return w, nil
}

// takeSteps starts each step once, in tasks.
func (c *capture) takeSteps(ctx context.Context, w *work, tasks *errgroup.Group) error {
	for begun := 0; ; {
		assignment, err := c.next(ctx)
		if err != nil {
			return err
		}
		followed := slices.DeleteFunc(slices.Clone(w.targets), func(t *target.Target) bool { return t == nil })
		for i, t := range w.targets {
			if t != nil && assignment.Generations[i].Following {
				t.Following.Store(true)
			}
		}
		for _, step := range assignment.Steps {
			if step.Number <= begun {
				continue
			}
			begun = step.Number
			if step.Kind == model.StepPage {
				t, done := followed.Find(step.Index), func() { c.finish(step) }
				if step.Shards == nil {
					w.lanes.AddPage(t, model.Page{IDs: step.IDs, Origin: step.Origin}, step.Filling, done)
					continue
				}
				tasks.Go(func() error {
					w.lanes.AddScanned(ctx, t, model.Page{IDs: step.IDs, Shards: step.Shards}, done)
					return nil
				})
				continue
			}
			tasks.Go(func() error {
				err := c.pass(ctx, w, step)
				if err == nil {
					c.finish(step)
				}
				return err
			})
		}
	}
}

func (c *capture) pass(ctx context.Context, w *work, step model.Step) error {
	switch step.Kind {
	case model.StepConfirm:
		if err := w.dispatcher.CatchUp(ctx, step.Hurried); err != nil {
			return err
		}
		return w.dispatcher.Confirm(ctx)
	case model.StepSettle:
		return retry.Do(ctx, c.Log, "wait for earlier commits to become visible", func() error { return w.feed.Settle(ctx) })
	case model.StepFlush:
		return w.lanes.Flush(ctx, step.Indexes)
	}
	return fmt.Errorf("this release does not know steps of kind %q; upgrade it", step.Kind)
}
