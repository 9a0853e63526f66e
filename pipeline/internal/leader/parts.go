package leader

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/apply"
	"github.com/tidemark/tidemark/pipeline/internal/delegate"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
	"github.com/tidemark/tidemark/pipeline/internal/generation"
	"github.com/tidemark/tidemark/pipeline/internal/health"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/serve"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// parts are what runs during a term.
type parts struct {
	feed        model.Feed
	delegation  delegation
	lanes       *flow.Lanes
	dispatcher  *flow.Dispatcher
	barrier     *flow.Barrier
	pending     *flow.Pending
	generations *generation.Manager
	jobs        *job.Env
	monitor     *health.Monitor
	server      *serve.Server
}

func (t *term) assemble(ctx context.Context) (*parts, error) {
	c := t.config
	p := &parts{generations: &generation.Manager{
		Indexes: c.Indexes, Started: c.Started, Adopting: t.adopting, PageSize: c.Tuning.PageSize, Lease: t.lease, Source: t.source,
		Cluster: c.Cluster, Store: c.Store, Inbox: c.Inbox, Notices: c.Notices, Log: c.Log,
	}}
	targets, err := p.generations.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	outlet, err := t.openOutlet(ctx, targets.Indexes())
	if err != nil {
		return nil, err
	}
	checkpoint := t.lease.Snapshot().ResumePosition()
	if checkpoint.Server == "" {
		t.lease.With(func(s *state.State) { s.NoteUnlogged("there is no stored position to resume from") })
	}
	recorder := flow.StateRecorder{Lease: t.lease, Log: c.Log}
	p.feed, p.delegation, err = t.follow(ctx, checkpoint, delegate.Term{Epoch: t.lease.Epoch(), Targets: targets, Publisher: outlet.Kafka, Recorder: recorder, Served: t.served})
	if err != nil {
		return nil, fmt.Errorf("following changes: %w", err)
	}
	t.lease.With(func(s *state.State) { s.NoteReading(t.source.LastReads()) })
	p.lanes = flow.NewLanes(c.Tuning, t.lease.Epoch(), targets, outlet, c.Sinks.Counters, c.Log)
	p.lanes.Remote = p.delegation.lanes()
	attachers, err := c.Embedder.Attachers(targets, t.lease.Snapshot().Generations(), c.Cluster)
	if err != nil {
		return nil, err
	}
	p.lanes.AttachVectors(attachers)
	p.dispatcher = flow.NewDispatcher(p.feed, targets, p.lanes, recorder, c.Sinks.Counters, c.Log)
	p.barrier = &flow.Barrier{
		Dispatcher: p.dispatcher, Lanes: p.lanes, Targets: targets, Lease: t.lease, Inbox: c.Inbox,
		Cluster: c.Cluster, Store: c.Store, CheckAlias: p.generations.CheckAlias, PageSize: c.Tuning.PageSize, Log: c.Log,
	}
	p.pending = flow.NewPending(p.barrier)
	p.jobs = &job.Env{
		Tuning: c.Tuning, Source: t.source, Cluster: c.Cluster, Store: c.Store, Lease: t.lease,
		Targets: targets, Lanes: p.lanes, Barrier: p.barrier, Pending: p.pending, Counters: c.Sinks.Counters, Log: c.Log, ShortLived: t.shortLived,
	}
	p.monitor = &health.Monitor{
		Dispatcher: p.dispatcher, Lanes: p.lanes, Lease: t.lease, Source: t.source, Targets: targets, Delegates: p.delegation.chosen,
		Polled: c.Tuning.Polled, StallAfter: c.Tuning.StallAfter, Log: c.Log,
	}
	p.server = &serve.Server{
		Aliases: p.generations.Aliases(), Inbox: c.Inbox, Lease: t.lease, Barrier: p.barrier, Pending: p.pending,
		AwaitReplica: p.monitor.AwaitReplica, AfterRequest: p.generations.CheckFollowed, Log: c.Log,
		Apply: p.generations.Apply, ApplyAll: p.generations.ApplyAll, Drop: p.generations.Drop,
		StartJob: func(ctx context.Context, r model.Request) (string, error) { return job.Accept(ctx, p.jobs, r) },
	}
	return p, t.lease.Save(ctx)
}

func (t *term) served() (indexes []string) {
	t.lease.With(func(s *state.State) { indexes = s.Served() })
	return indexes
}

func (t *term) openOutlet(ctx context.Context, indexes []string) (flow.Outlet, error) {
	c := t.config
	if c.Transport == nil {
		t.lease.With((*state.State).NoteWriting)
		return flow.Outlet{Publish: t.writeInProcess(indexes)}, nil
	}
	stopWatching := t.watchKafka(ctx)
	publisher, lost, err := c.Transport.Open(ctx, t.lease.Epoch(), t.lease.Snapshot().Transport())
	stopWatching()
	if err != nil {
		return flow.Outlet{}, err
	}
	if lost {
		c.Log.Warn("the Kafka topic is shorter than it was; reconciling")
		t.lease.With(func(s *state.State) { s.NoteLoss(model.ErrEventsLost.Error(), 0) })
	}
	t.lease.SaveOffsetsOf(publisher)
	return flow.Outlet{Publish: publisher.Publish, Kafka: publisher, LocalSink: t.localSink}, nil
}

// writeInProcess gives each lane a sink of its own.
func (t *term) writeInProcess(indexes []string) func(context.Context, []model.Event) error {
	lanes, sinks := t.config.Tuning.Lanes, map[string][]*apply.Sink{}
	for _, index := range indexes {
		for range lanes {
			sink := t.config.Sinks.ForLane(t.lease)
			if time.Since(t.tookOver) < apply.TakeoverPeriod {
				sink.ExpectLateWrites()
			}
			sinks[index] = append(sinks[index], sink)
		}
	}
	return func(ctx context.Context, events []model.Event) error {
		if len(events) == 0 {
			return nil
		}
		return sinks[events[0].Index][model.Slot(events[0].ID, lanes)].Apply(ctx, events, t.lease.StillOwner)
	}
}

func (p *parts) start(intake, delivery group) {
	delivery.start(p.dispatcher.Run)
	p.lanes.Start(delivery.ctx, delivery.Group)

	for _, link := range p.delegation.links {
		delivery.start(link.Keep)
	}
	intake.start(p.feed.Run)
	intake.start(p.server.Run)
	intake.start(p.monitor.Run)
	intake.start(p.pending.Run)
	scheduler := job.NewScheduler(p.jobs, p.generations.CheckFollowed)
	intake.start(func(ctx context.Context) error { return scheduler.Run(ctx, delivery.ctx) })
	p.startPeriodic(intake)
}

// noteWork moves this process's latest counts to the state.
func (p *parts) noteWork() {
	work := p.jobs.Counters.Work.TakeUnreported()
	p.jobs.Lease.With(func(s *state.State) { s.AddWork(work) })
}

// startPeriodic runs each task on its own, so that one server's outage holds up only those that need it.
func (p *parts) startPeriodic(intake group) {
	tuning, outlet := p.jobs.Tuning, p.lanes.Outlet()
	every := func(interval time.Duration, what string, task func(context.Context) error) {
		intake.start(func(ctx context.Context) error {
			for {
				if err := retry.Do(ctx, p.jobs.Log, what, func() error { return task(ctx) }); err != nil {
					return err
				}
				if err := async.Sleep(ctx, interval); err != nil {
					return err
				}
			}
		})
	}
	job.EachPeriodic(p.jobs, every)
	every(time.Second, "look for blocked indexes", p.generations.CheckBlocks)
	every(2*time.Second, "check the indexes", p.generations.CheckAliases)
	every(2*time.Second, "look for late writes", p.barrier.CheckLateWrites)
	every(10*time.Second, "look for mended rows", p.barrier.CheckMended)
	every(10*time.Second, "check the indexes' settings", p.generations.CorrectSettings)
	every(time.Second, "count the work", func(context.Context) error {
		p.noteWork()
		return nil
	})
	every(time.Minute, "ask how long the binlog is kept", p.monitor.CheckRetention)
	every(time.Second, "count the failures", func(ctx context.Context) error { return p.generations.CheckFailures(ctx, tuning.MaxFailures) })
	every(time.Second, "delete retired indexes", func(ctx context.Context) error {
		return p.generations.DeleteSuperseded(ctx, tuning.KeepPrevious, outlet.AwaitSinks)
	})
	// The binlog announces most schema changes. Asking finds the others, and
	// the return of what a suspended generation lacks.
	schemaInterval := 30 * time.Second
	if slices.ContainsFunc(p.jobs.Lease.Snapshot().Generations(), func(g model.Generation) bool { return g.Suspended != "" }) {
		schemaInterval = time.Second
	}
	rest := schemaInterval - time.Second // following has just checked it
	every(time.Second, "check the schema", func(ctx context.Context) error {
		if err := async.Sleep(ctx, rest); err != nil {
			return err
		}
		began := time.Now()
		err := p.jobs.Source.CheckSchema(ctx)
		rest = 0
		if err == nil { // with thousands of shards, asking is itself a load on MySQL
			rest = max(schemaInterval-time.Second, min(30*time.Since(began), time.Minute))
		}
		return err
	})
	if len(p.delegation.separable) > 0 {
		every(time.Second, "look for processes to share capture with", p.delegation.checkChoice)
	}
	if outlet.Kafka != nil {
		every(kafkaChecked, "check the Kafka topic", reportingKafka(p.jobs.Lease, outlet.Kafka.Check))
	}
}
