package state

import (
	"cmp"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/replication"
)

// A working leader's stored Health is younger than this.
const healthMaxAge = 4 * time.Second

// Health is the leader's latest view of its own progress.
func (s *State) Health() model.Health { return s.doc.Health }

// Lag is the age of the oldest change that the feed has not delivered. It goes on
// rising when nobody measures it.
func (s *State) Lag(led bool) time.Duration {
	h := s.doc.Health
	if age := s.now().Sub(h.Measured); !h.Measured.IsZero() && (!led || age > healthMaxAge) {
		return h.Lag + age
	}
	return h.Lag
}

// LagOf adds to the feed's lag what only this generation lacks.
func (s *State) LagOf(g model.Generation, feed time.Duration) time.Duration {
	since, anyAge := s.blockingSince(g.Index())
	if anyAge || Incomplete(g) != nil {
		since = earliest(since, g.SyncedTo, g.Abandoned, g.Block.Since)
	}
	if since.IsZero() {
		return feed
	}
	return max(feed, s.now().Sub(since))
}

// Stalled names the stage that does not advance, or returns "". It also covers a
// leader whose terms end before they can report a stall.
func (s *State) Stalled(after time.Duration) model.Stage {
	h := s.doc.Health
	if h.Stalled == "" && !h.Advanced.IsZero() && s.now().Sub(h.Advanced) > after+healthMaxAge {
		return model.StageStarting
	}
	return h.Stalled
}

// blockingSince returns when the oldest job that blocks a wait for the index was
// made, or zero. anyAge is set if such a job brings changes from before it was made.
func (s *State) blockingSince(index string) (since time.Time, anyAge bool) {
	for job := range s.openJobs(index) {
		if s.BlocksWait(*job) {
			since, anyAge = earliest(since, job.Created), anyAge || s.traits(job.Kind).FullPass || job.From != nil || job.Scope != nil
		}
	}
	return since, anyAge
}

// earliest passes over zero times.
func earliest(times ...time.Time) (found time.Time) {
	for _, t := range times {
		if found.IsZero() || !t.IsZero() && t.Before(found) {
			found = t
		}
	}
	return found
}

// NoteAdvance records that some stage has moved.
func (s *State) NoteAdvance() { s.doc.Health.Advanced = s.now() }

// NoteReadTo records a time before which the checkpoint needs no binlog.
func (s *State) NoteReadTo(t time.Time) {
	if t.After(s.doc.Health.ReadTo) {
		s.doc.Health.ReadTo = t
	}
}

// NoteRetention records how long MySQL keeps its binlog.
func (s *State) NoteRetention(retention time.Duration) { s.doc.Health.Retention = retention }

// NoteReplica records what the server itself lacked when it was asked.
func (s *State) NoteReplica(channels replication.Channels, asked time.Time) {
	h := &s.doc.Health
	last := cmp.Or(h.ReplicatedTo, h.SyncedTo, asked)
	h.Replica, h.ReplicaStopped, h.ReplicatedTo = channels.Trouble(), channels.Stopped() != "", time.Time{}
	if h.Replica != "" {
		h.ReplicatedTo = channels.CompleteTo(asked, last)
	}
}

// NoteKafka records how the latest attempt to use Kafka ended.
func (s *State) NoteKafka(err error) {
	since := earliest(s.doc.Health.Kafka.Since, s.now())
	s.doc.Health.Kafka = (model.Outage{})
	if err != nil {
		s.doc.Health.Kafka = model.Outage{Error: err.Error(), Since: since, Seen: s.now()}
	}
}

// NoteTables records which tables feed a generation.
func (s *State) NoteTables(index string, tables []model.Dependency) {
	s.changeGeneration(index, func(g *model.Generation) { g.Tables = tables })
}

// Measurement is one look at the flow.
type Measurement struct {
	// Unapplied holds times of changes that may not be applied yet. Zero ones are passed over.
	Unapplied []time.Time
	// Stage is the stage that is being waited for, or "" if none is.
	Stage              model.Stage
	Backlog, Published int64
	Stuck              model.StuckPartition
}

// NoteMeasurement records the lag, and a stall if nothing has advanced for stallAfter.
func (s *State) NoteMeasurement(m Measurement, stallAfter time.Duration) {
	h, now := &s.doc.Health, s.now()
	h.Lag = now.Sub(earliest(earliest(m.Unapplied...), h.ReplicatedTo))
	h.Measured, h.Backlog, h.Published, h.Stuck = now, m.Backlog, m.Published, m.Stuck
	switch {
	case m.Stage != "" && now.Sub(h.Advanced) > stallAfter:
		h.Stalled = m.Stage
	case m.Stuck.Events > 0:
		h.Stalled = model.StageApplying
	case h.Replica != "" && now.Sub(h.ReplicatedTo) > stallAfter:
		h.Stalled = model.StageReplication
	default:
		h.Stalled = ""
	}
}

// NoteFeedSynced records that the feed's changes before a time were applied, or left to stored jobs.
func (s *State) NoteFeedSynced(before time.Time) {
	s.doc.Health.SyncedTo = earliest(before, s.doc.Health.ReplicatedTo)
}

// NoteSynced records that the feed's changes before a time have reached the indexes.
func (s *State) NoteSynced(indexes []string, before time.Time) {
	for _, index := range indexes {
		since, anyAge := s.blockingSince(index)
		to := earliest(before, s.doc.Health.ReplicatedTo, since)
		if g := s.generation(index); g != nil && Incomplete(*g) == nil && !anyAge && to.After(g.SyncedTo) {
			g.SyncedTo = to
		}
	}
}
