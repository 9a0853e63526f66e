// Package health measures the lag, and notices stalls, by sending a heartbeat down
// the whole path each second. It also judges, from the stored state, why a pipeline is not well.
package health

import (
	"context"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

const (
	heartbeatInterval = time.Second
	// longWait is how long a request may take before the status names it.
	longWait = 3 * time.Second
)

// Monitor keeps the stored health true during one term. Lag is the age of what the
// heartbeat is stuck behind, so it rises when any stage stops, and is near zero
// when there is nothing to do.
type Monitor struct {
	Dispatcher *flow.Dispatcher
	Lanes      *flow.Lanes
	Lease      *lease.Holder
	Source     model.Source
	Targets    target.Set
	// Delegates has the process that captures each server for the leader.
	Delegates  map[string]string
	Polled     bool
	StallAfter time.Duration
	Log        *slog.Logger

	partitions partitions
}

// stage is a stretch of a heartbeat's path.
type stage struct {
	name model.Stage
	pass func(context.Context) error
	// progress changes while the stage advances. Others' work must not count:
	// a job that writes says nothing of the feed.
	progress func() int64
	// idles is set where waiting does not mean that older changes are stuck.
	idles bool
}

// Run sends heartbeats until ctx ends.
func (m *Monitor) Run(ctx context.Context) error {
	for first := true; ; first = false {
		if err := m.heartbeat(ctx, first); err != nil {
			return err
		}
		if err := async.Sleep(ctx, heartbeatInterval); err != nil {
			return err
		}
	}
}

func (m *Monitor) heartbeat(ctx context.Context, first bool) error {
	began, outlet := time.Now(), m.Lanes.Outlet()
	var confirmed *state.State
	var flushed []string
	for _, st := range []stage{
		{name: model.StageReading, progress: m.Dispatcher.LiveProgress, idles: m.Polled && !first, pass: func(ctx context.Context) error {
			if err := m.checkReplica(ctx); err != nil {
				return err
			}
			return m.Dispatcher.CatchUp(ctx, false)
		}},
		{name: model.StageWriting, progress: m.Dispatcher.LiveProgress, pass: func(ctx context.Context) error {
			err := m.Dispatcher.Confirm(ctx)
			if err == nil {
				m.Lease.With(func(s *state.State) { s.NoteReadTo(began) })
				confirmed = m.Lease.Snapshot()
			}
			return err
		}},
		{name: model.StageJob, progress: m.Lanes.Published, pass: func(ctx context.Context) (err error) {
			flushed, err = m.Lanes.FlushPrompt(ctx)
			return err
		}},
		{name: model.StageApplying, progress: func() int64 { return outlet.LastBacklog().Applied }, pass: outlet.AwaitSinks},
	} {
		if err := m.pass(ctx, st, began); err != nil {
			return err
		}
		m.Lease.With((*state.State).NoteAdvance)
	}
	m.measure("", began)
	m.Lease.With(func(s *state.State) {
		s.NoteFeedSynced(began)
		s.NoteSynced(flushed, began)
		s.NoteApplied(confirmed, m.Targets.Indexes())
	})
	return nil
}

// pass waits for a stage, and meanwhile records the lag, and a stall if nothing moves.
func (m *Monitor) pass(ctx context.Context, st stage, began time.Time) error {
	mark, passed := st.progress(), make(chan error, 1)
	go func() { passed <- st.pass(ctx) }()
	tick := time.NewTicker(heartbeatInterval / 2)
	defer tick.Stop()
	for {
		select {
		case err := <-passed:
			return err
		case <-tick.C:
		}
		now, committed := st.progress(), m.Dispatcher.OldestUnconfirmed()
		unapplied := []time.Time{began, committed}
		m.Lease.With(func(s *state.State) {
			if now != mark {
				mark = now
				s.NoteAdvance()
			}
			// What holds a heartbeat up may be as old as the last one that got through.
			s.NoteReadTo(committed)
			if !st.idles {
				unapplied = append(unapplied, s.Health().SyncedTo)
			}
		})
		if ctx.Err() == nil {
			m.measure(st.name, unapplied...)
		}
	}
}

// measure records the lag while a stage, or with "" none, is waited for, and logs the start and end of a stall.
func (m *Monitor) measure(stage model.Stage, unapplied ...time.Time) {
	measured := state.Measurement{Unapplied: unapplied, Stage: stage, Backlog: m.Lanes.Outlet().LastBacklog().Events, Published: m.Lanes.Published()}
	if kafka := m.Lanes.Outlet().Kafka; kafka != nil {
		measured.Stuck = m.partitions.stuck(kafka.LastBacklogs(), time.Now(), m.StallAfter)
	}
	servers := m.Source.Servers()
	for i := range servers {
		servers[i].Delegate = m.Delegates[servers[i].Name]
	}
	var before, after model.Health
	m.Lease.With(func(s *state.State) {
		s.NoteServers(servers)
		for _, t := range m.Targets {
			s.NoteWait(t.Index, t.WaitLongerThan(longWait))
		}
		before = s.Health()
		s.NoteMeasurement(measured, m.StallAfter)
		after = s.Health()
	})
	switch {
	case before.Stalled == "" && after.Stalled != "":
		m.Log.Error("stalled: there is work, and nothing advances", "stage", after.Describe(after.Stalled), "since", after.Advanced.Format(time.RFC3339))
	case before.Stalled != "" && after.Stalled == "":
		m.Log.Info("advancing again")
	}
}

// CheckRetention records how long MySQL keeps its binlog.
func (m *Monitor) CheckRetention(ctx context.Context) error {
	retention, err := m.Source.Retention(ctx)
	if err == nil {
		m.Lease.With(func(s *state.State) { s.NoteRetention(retention) })
	}
	return err
}
