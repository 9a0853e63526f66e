package pipeline

import (
	"context"
	"time"
)

const pulseInterval = time.Second

// measure keeps Health true by sending a pulse down the whole path each
// second. Lag is the age of what the pulse is stuck behind, so it rises when
// any stage stops, and is near zero when there is nothing to do.
func (t *term) measure(ctx context.Context) error {
	for {
		if err := t.pulse(ctx); err != nil {
			return err
		}
		if err := sleep(ctx, pulseInterval); err != nil {
			return err
		}
	}
}

func (t *term) pulse(ctx context.Context) error {
	began := time.Now()
	stages := []struct {
		name string
		pass func() error
	}{
		{"reading changes from MySQL", func() error {
			return Retry(ctx, t.Log, "find the end of the changes", func() error { return t.feed.CatchUp(ctx, false) })
		}},
		{"building and writing documents", func() error { return t.dispatcher.confirm(ctx) }},
		{"writing for a job", func() error { return t.lanes.flush(ctx) }},
		{"applying events from Kafka", func() error {
			if t.publisher == nil {
				return nil
			}
			return t.publisher.AwaitSinks(ctx)
		}},
	}
	for i, stage := range stages {
		if err := t.watchStage(ctx, stage.name, began, i == len(stages)-1, stage.pass); err != nil {
			return err
		}
	}
	t.keeper.with(func(s *State) {
		if s.Health.Stalled != "" {
			t.Log.Info("advancing again")
		}
		s.Health = Health{SyncedTo: began, Lag: t.lagOf(s, began)}
	})
	return nil
}

// lagOf counts a job that the live indexes are owed as changes not yet applied.
func (t *term) lagOf(s *State, oldest time.Time) time.Duration {
	for _, job := range s.Jobs {
		if g := s.generation(job.Generation); g != nil && g.Role == Live && job.owed() && !job.ended() && job.Created.Before(oldest) {
			oldest = job.Created
		}
	}
	return time.Since(oldest)
}

// watchStage runs pass, and meanwhile reports the lag, and a stall if nothing moves.
func (t *term) watchStage(ctx context.Context, name string, began time.Time, sinks bool, pass func() error) error {
	passed := make(chan error, 1)
	go func() { passed <- pass() }()
	tick := time.NewTicker(pulseInterval / 2)
	defer tick.Stop()
	var mark int64
	moved := time.Now()
	for {
		select {
		case err := <-passed:
			return err
		case <-tick.C:
		}
		now, backlog := t.dispatcher.confirmedBatches.Load()+t.lanes.published.Load(), Backlog{}
		if sinks && t.publisher != nil {
			backlog = t.publisher.LastBacklog()
			now = backlog.Applied
		}
		if now != mark {
			mark, moved = now, time.Now()
		}
		oldest := began
		if committed := t.dispatcher.oldestUnconfirmed(); !committed.IsZero() && committed.Before(oldest) {
			oldest = committed
		}
		t.keeper.with(func(s *State) {
			stalled := ""
			if time.Since(moved) > t.StallAfter && ctx.Err() == nil {
				stalled = name
			}
			if stalled != "" && s.Health.Stalled == "" {
				t.Log.Error("stalled: there is work, and nothing advances", "stage", name, "since", moved.Format(time.RFC3339))
			}
			s.Health.Lag, s.Health.Backlog, s.Health.Stalled = t.lagOf(s, oldest), backlog.Events, stalled
		})
	}
}
