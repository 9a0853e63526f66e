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
	// Replica says how the server lags behind its own source, if it does. It then
	// has every commit before ReplicatedTo.
	Replica      string    `json:"replica,omitempty"`
	ReplicatedTo time.Time `json:"replicated_to,omitzero"`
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
	for first := true; ; first = false {
		if err := t.pulse(ctx, first); err != nil {
			return err
		}
		if err := sleep(ctx, pulseInterval); err != nil {
			return err
		}
	}
}

// stage is a stretch of a pulse's path.
type stage struct {
	name string
	pass func() error
	// progress changes while the stage advances. Others' work must not count:
	// a job that writes says nothing of the feed.
	progress func() int64
	// idles is set where waiting does not mean that older changes are stuck.
	idles bool
}

func (t *term) pulse(ctx context.Context, first bool) error {
	began := time.Now()
	live := func() int64 { return t.dispatcher.confirmedBatches.Load() + t.lanes.liveBatches.Load() }
	stages := []stage{
		{name: "reading changes from MySQL", progress: live, idles: t.Polled && !first, pass: func() error {
			if err := t.noteReplica(ctx); err != nil {
				return err
			}
			return Retry(ctx, t.Log, "find the end of the changes", func() error { return t.feed.CatchUp(ctx, false) })
		}},
		{name: "building and writing documents", progress: live, pass: func() error {
			err := t.dispatcher.confirm(ctx)
			if err == nil {
				t.keeper.with(func(s *State) { s.Health.ReadTo = began })
			}
			return err
		}},
		{name: "writing for a job", progress: t.lanes.publishedEvents.Load, pass: func() error { return t.lanes.flush(ctx) }},
	}
	if t.publisher != nil {
		stages = append(stages, stage{
			name: "applying events from Kafka", progress: func() int64 { return t.publisher.LastBacklog().Applied },
			pass: func() error { return t.publisher.AwaitSinks(ctx) },
		})
	}
	for _, s := range stages {
		if err := t.watchStage(ctx, s, began); err != nil {
			return err
		}
		t.keeper.with(func(s *State) { s.Health.Advanced = time.Now() })
	}
	backlog := t.lastBacklog()
	t.keeper.with(func(s *State) {
		wasStalled := s.Health.Stalled != ""
		t.note(&s.Health, began, backlog, "")
		if wasStalled && s.Health.Stalled == "" {
			t.Log.Info("advancing again")
		}
		s.Health.SyncedTo = earliest(began, s.Health.ReplicatedTo)
		for _, target := range t.targets {
			s.noteSynced(target.index, began)
		}
	})
	return nil
}

func (t *term) lastBacklog() int64 {
	if t.publisher == nil {
		return 0
	}
	return t.publisher.LastBacklog().Events
}

// noteSynced records that the feed's changes before a time have reached the index.
func (s *State) noteSynced(index string, before time.Time) {
	before = earliest(before, s.Health.ReplicatedTo)
	since, wholesale := s.owedSince(index)
	if g := s.generation(index); g != nil && g.incomplete() == nil && !wholesale && earliest(before, since).After(g.SyncedTo) {
		g.SyncedTo = earliest(before, since)
	}
}

func (t *term) note(h *Health, oldest time.Time, backlog int64, stalled string) {
	oldest = earliest(oldest, h.ReplicatedTo)
	if stalled == "" {
		if stalled = h.replicaStall(t.StallAfter); stalled != "" && h.Stalled == "" {
			t.Log.Error("stalled at " + stalled)
		}
	}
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

// watchStage passes a stage, and meanwhile reports the lag, and a stall if nothing moves.
func (t *term) watchStage(ctx context.Context, st stage, began time.Time) error {
	mark, passed := st.progress(), make(chan error, 1)
	go func() { passed <- st.pass() }()
	tick := time.NewTicker(pulseInterval / 2)
	defer tick.Stop()
	for {
		select {
		case err := <-passed:
			return err
		case <-tick.C:
		}
		now, backlog, committed := st.progress(), t.lastBacklog(), t.dispatcher.oldestUnconfirmed()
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
				stalled = st.name
			}
			if stalled != "" && h.Stalled == "" {
				t.Log.Error("stalled: there is work, and nothing advances", "stage", st.name, "since", h.Advanced.Format(time.RFC3339))
			}
			// What holds a pulse up may be as old as the last one that got through.
			oldest := earliest(began, committed)
			if !st.idles {
				oldest = earliest(oldest, h.SyncedTo)
			}
			t.note(h, oldest, backlog, stalled)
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
