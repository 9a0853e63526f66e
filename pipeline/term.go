package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	drainOnStop   = 10 * time.Second
	drainOnReplan = 2 * time.Second
)

// term is one epoch of leadership. Its server, schema and set of generations
// never change: when one of them does, the term ends and the next resumes from
// the checkpoint. So every fault has the same recovery as a restart.
type term struct {
	*Options
	node      *Node
	keeper    *keeper
	source    Source
	localSink bool

	targets    []*target
	feed       Feed
	publisher  Publisher // nil in process
	lanes      *lanes
	dispatcher *dispatcher

	// draining outlives the intake of new work, so that work in flight can land.
	draining    context.Context
	jobsChanged chan struct{}
	jobRate     *rate.Limiter
	// lossReported is set before a sink's report leaves the inbox.
	lossReported atomic.Bool
	// mended counts the times that a generation stopped being Abandoned. A
	// barrier that began earlier did not cover the pass that mended it.
	mended atomic.Int64
}

func newTerm(n *Node, k *keeper, source Source, localSink bool) *term {
	return &term{
		Options: n.options, node: n, keeper: k, source: source, localSink: localSink,
		jobsChanged: make(chan struct{}, 1),
		jobRate:     newRateLimit(n.options.MaxRowsPerSecond, n.options.PageSize),
	}
}

// crew runs tasks until the first of them ends.
type crew struct {
	ctx  context.Context
	stop context.CancelCauseFunc
	wg   sync.WaitGroup
}

func newCrew(ctx context.Context) *crew {
	c := &crew{}
	c.ctx, c.stop = context.WithCancelCause(ctx)
	return c
}

func (c *crew) start(task func(context.Context) error) {
	c.wg.Go(func() { c.stop(task(c.ctx)) })
}

// run returns why the term ended.
func (t *term) run(ctx context.Context) error {
	core := newCrew(context.WithoutCancel(ctx))
	intake := newCrew(core.ctx)
	t.draining = core.ctx
	defer context.AfterFunc(ctx, func() { intake.stop(ctx.Err()) })()

	core.start(t.keeper.renew)
	if err := t.prepare(intake.ctx); err != nil {
		intake.stop(err)
	} else {
		t.work(ctx, core, intake)
	}
	cause := context.Cause(intake.ctx)
	core.stop(cause)
	core.wg.Wait()
	if causes := errors.Join(cause, context.Cause(core.ctx)); errors.Is(causes, ErrEventsLost) {
		t.keeper.with(func(s *State) {
			if behind, ok := errors.AsType[*EpochBehindError](causes); ok {
				s.Floor = max(s.Floor, behind.Seen)
			}
			s.doubtAll(ErrEventsLost.Error())
		})
	}
	if err := t.source.Close(); err != nil {
		t.Log.Warn("closing the connections to MySQL", "error", err)
	}
	return cause
}

func (t *term) work(ctx context.Context, core, intake *crew) {
	t.dispatcher = &dispatcher{term: t, confirmations: make(chan chan struct{}), room: make(chan struct{}, 1)}
	core.start(t.dispatcher.run)
	for _, l := range t.lanes.all {
		core.start(func(ctx context.Context) error { return t.lanes.run(ctx, l) })
	}
	for _, task := range []func(context.Context) error{t.feed.Run, t.runJobs, t.serveInbox, t.measure, t.keepHouse} {
		intake.start(task)
	}
	t.Log.Info("leading", "epoch", t.keeper.epoch, "id", t.node.id)

	<-intake.ctx.Done()
	patience := drainOnReplan
	if ctx.Err() != nil {
		patience = drainOnStop
	}
	defer time.AfterFunc(patience, func() { core.stop(errors.New("it took too long")) }).Stop()
	intake.wg.Wait()
	err := t.dispatcher.confirm(core.ctx)
	if err == nil && ctx.Err() != nil && t.localSink {
		err = t.publisher.AwaitSinks(core.ctx)
	}
	if err != nil && ctx.Err() != nil {
		t.Log.Warn("stopping with work in flight; the next run repeats it", "cause", context.Cause(core.ctx))
	}
}

func (t *term) prepare(ctx context.Context) error {
	if err := t.prepareGenerations(ctx); err != nil {
		return err
	}
	state := t.keeper.snapshot()
	publish := t.writeInProcess()
	if t.Transport != nil {
		publisher, lost, err := t.Transport.Open(ctx, t.keeper.epoch, state.Transport)
		if err != nil {
			return err
		}
		t.publisher, publish = publisher, publisher.Publish
		t.keeper.with(func(s *State) {
			if lost {
				t.Log.Warn("the Kafka topic is shorter than it was; reconciling")
				s.doubtAll(ErrEventsLost.Error())
			}
			t.keeper.published = publisher.State
		})
	}
	t.lanes = newLanes(t.Lanes, t.keeper.epoch, publish, t.Log)
	if t.publisher != nil {
		t.lanes.swamped = t.sinksSwamped
	}
	plans := make([]Plan, len(t.targets))
	for i, target := range t.targets {
		plans[i] = target.plan
	}
	if state.Checkpoint.Server == "" {
		t.keeper.with(func(s *State) { s.doubtAll("there is no stored position to resume from") })
	}
	var err error
	if t.feed, err = t.source.Follow(ctx, state.Checkpoint, plans); err != nil {
		return fmt.Errorf("following changes: %w", err)
	}
	return t.keeper.save(ctx)
}

// writeInProcess gives each lane a sink of its own.
func (t *term) writeInProcess() func(context.Context, []Event) error {
	view := func(context.Context, []Event) (*State, error) {
		var state State
		t.keeper.with(func(s *State) {
			state.Transport = s.Transport
			state.Generations = append(state.Generations, s.Generations...)
		})
		return &state, nil
	}
	sinks := make([]*applier, t.Lanes)
	for i := range sinks {
		sinks[i] = newApplier(t.Options, &t.node.counters, view)
		if time.Since(t.node.usurped) < inheritedFor {
			sinks[i].Inherit()
		}
	}
	return func(ctx context.Context, events []Event) error {
		if len(events) == 0 {
			return nil
		}
		return sinks[Slot(events[0].ID, len(sinks))].Apply(ctx, events, t.keeper.stillOwner)
	}
}

func (t *term) changeJobs(change func(*State)) {
	t.keeper.with(change)
	nudge(t.jobsChanged)
}

func (t *term) target(index string) *target {
	for _, target := range t.targets {
		if target.index == index {
			return target
		}
	}
	return nil
}

func replan(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrReplan, fmt.Sprintf(format, args...))
}
