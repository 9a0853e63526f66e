package pipeline

import (
	"context"
	"time"
)

const pulseInterval = time.Second

// Health is the leader's latest view of its own progress. It outlives terms, so
// a leader that keeps starting over cannot look well.
type Health struct {
	// SyncedTo is a time before which every change was applied, or owed by a job.
	SyncedTo time.Time `json:"synced_to,omitzero"`
	// ReadTo is a time before which the checkpoint needs no binlog.
	ReadTo time.Time `json:"read_to,omitzero"`
	// Retention is how long MySQL keeps its binlog; zero is for ever, or unknown.
	Retention time.Duration `json:"retention_ns,omitempty"`
	// Lag is the age, when Measured, of the oldest change that was not applied yet.
	Lag      time.Duration `json:"lag_ns"`
	Measured time.Time     `json:"measured,omitzero"`
	// Advanced is when anything last moved, or the leader took over.
	Advanced time.Time `json:"advanced,omitzero"`
	Backlog  int64     `json:"backlog"`
	// Published counts the events of this term.
	Published int64 `json:"published"`
	// Stalled says which stage has work and does not advance.
	Stalled string `json:"stalled,omitempty"`
}

// A working leader's stored Health is younger than this.
const healthMaxAge = 4 * pulseInterval

// lag goes on rising when nobody measures it.
func (h Health) lag(led bool) time.Duration {
	if age := time.Since(h.Measured); !h.Measured.IsZero() && (!led || age > healthMaxAge) {
		return h.Lag + age
	}
	return h.Lag
}

// stalled also covers a leader whose terms end before they can report a stall.
func (h Health) stalled(after time.Duration) string {
	if h.Stalled == "" && !h.Advanced.IsZero() && time.Since(h.Advanced) > after+healthMaxAge {
		return "starting to follow MySQL; the leader's log says why"
	}
	return h.Stalled
}

// takeOver gives a new leader the time to advance, and keeps the lag.
func (h *Health) takeOver() {
	h.Lag, h.Measured, h.Advanced, h.Stalled = h.lag(false), time.Now(), time.Now(), ""
}

// measure keeps Health true by sending a pulse down the whole path each
// second. Lag is the age of what the pulse is stuck behind, so it rises when
// any stage stops, and is near zero when there is nothing to do.
func (t *term) measure(ctx context.Context) error {
	// The first pulse is behind all that the last term left undone.
	for behind := t.keeper.snapshot().Health.SyncedTo; ; behind = (time.Time{}) {
		if err := t.pulse(ctx, behind); err != nil {
			return err
		}
		if err := sleep(ctx, pulseInterval); err != nil {
			return err
		}
	}
}

func (t *term) pulse(ctx context.Context, behind time.Time) error {
	began := time.Now()
	stages := []struct {
		name string
		pass func() error
	}{
		{"reading changes from MySQL", func() error {
			return Retry(ctx, t.Log, "find the end of the changes", func() error { return t.feed.CatchUp(ctx, false) })
		}},
		{"building and writing documents", func() error {
			err := t.dispatcher.confirm(ctx)
			if err == nil {
				t.keeper.with(func(s *State) { s.Health.ReadTo = began })
			}
			return err
		}},
		{"writing for a job", func() error { return t.lanes.flush(ctx) }},
		{"applying events from Kafka", func() error {
			if t.publisher == nil {
				return nil
			}
			return t.publisher.AwaitSinks(ctx)
		}},
	}
	for i, stage := range stages {
		if err := t.watchStage(ctx, stage.name, earliest(began, behind), i == len(stages)-1, stage.pass); err != nil {
			return err
		}
		t.keeper.with(func(s *State) { s.Health.Advanced = time.Now() })
	}
	t.keeper.with(func(s *State) {
		if s.Health.Stalled != "" {
			t.Log.Info("advancing again")
		}
		t.note(&s.Health, began, 0, "")
		s.Health.SyncedTo = began
		for _, target := range t.targets {
			if g := s.generation(target.index); g != nil && g.incomplete() == nil {
				if since, wholesale := s.owedSince(g.Index()); !wholesale {
					g.SyncedTo = earliest(began, since)
				}
			}
		}
	})
	return nil
}

func (t *term) note(h *Health, oldest time.Time, backlog int64, stalled string) {
	h.Lag, h.Measured, h.Backlog, h.Stalled = time.Since(oldest), time.Now(), backlog, stalled
	h.Published = t.lanes.publishedEvents.Load()
}

// owedSince returns when the oldest job that the index is owed was made, or
// zero. It is wholesale if one is a full pass, whose changes may be of any age.
func (s *State) owedSince(index string) (since time.Time, wholesale bool) {
	for i := range s.Jobs {
		if job := &s.Jobs[i]; job.Generation == index && !job.ended() && s.lacksUntil(job) {
			since, wholesale = earliest(since, job.Created), wholesale || job.fills() || job.Kind == JobReconcile
		}
	}
	return since, wholesale
}

// lagOf adds to the feed's lag what only this generation lacks.
func (s *State) lagOf(g Generation, feed time.Duration) time.Duration {
	since, wholesale := s.owedSince(g.Index())
	if wholesale || g.incomplete() != nil {
		since = earliest(earliest(since, g.SyncedTo), g.Abandoned)
	}
	if since.IsZero() {
		return feed
	}
	return max(feed, time.Since(since))
}

// earliest passes over a zero time.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// watchStage runs pass, and meanwhile reports the lag, and a stall if nothing moves.
func (t *term) watchStage(ctx context.Context, name string, behind time.Time, sinks bool, pass func() error) error {
	passed := make(chan error, 1)
	go func() { passed <- pass() }()
	tick := time.NewTicker(pulseInterval / 2)
	defer tick.Stop()
	var mark int64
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
		committed := t.dispatcher.oldestUnconfirmed()
		t.keeper.with(func(s *State) {
			h := &s.Health
			if now != mark {
				mark, h.Advanced = now, time.Now()
			}
			if committed.After(h.ReadTo) {
				h.ReadTo = committed
			}
			stalled := ""
			if time.Since(h.Advanced) > t.StallAfter && ctx.Err() == nil {
				stalled = name
			}
			if stalled != "" && h.Stalled == "" {
				t.Log.Error("stalled: there is work, and nothing advances", "stage", name, "since", h.Advanced.Format(time.RFC3339))
			}
			t.note(h, earliest(behind, committed), backlog.Events, stalled)
		})
	}
}

func (t *term) noteRetention(ctx context.Context) error {
	retention, err := t.source.Retention(ctx)
	if err == nil {
		t.keeper.with(func(s *State) { s.Health.Retention = retention })
	}
	return err
}
