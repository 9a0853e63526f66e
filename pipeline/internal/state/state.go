// Package state holds a pipeline's stored document and every legal change to it.
// It does no I/O. Other packages get copies, so nothing else can change the document.
package state

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// State is the stored document, with what is needed to judge changes to it.
type State struct {
	doc    model.State
	traits func(model.JobKind) Traits
	now    func() time.Time

	// These counts are not stored.
	jobChanges, recoveries, restarts int
}

// New wraps a loaded document. traits describes each kind of job.
func New(doc model.State, traits func(model.JobKind) Traits) *State {
	return (&State{doc: doc, traits: traits, now: time.Now}).Clone()
}

// Clone returns a copy that later changes do not touch.
func (s *State) Clone() *State {
	copied := *s
	copied.doc = s.Document()
	return &copied
}

// Document returns a copy of what is to be stored.
func (s *State) Document() model.State {
	doc := s.doc
	doc.Generations, doc.Jobs = slices.Clone(doc.Generations), slices.Clone(doc.Jobs)
	doc.LastNumbers, doc.Retired = maps.Clone(doc.LastNumbers), slices.Clone(doc.Retired)
	return doc
}

// Checkpoint is the position that has nothing unacknowledged before it.
func (s *State) Checkpoint() model.Position { return s.doc.Checkpoint }

// Transport is what is known of Kafka.
func (s *State) Transport() model.TransportState { return s.doc.Transport }

// Alive reports whether a lease is held and, by our clock, has not run out.
func Alive(lease model.Lease) bool {
	return lease.Owner != "" && time.Since(lease.RenewedAt) < lease.Duration
}

// TakeLease starts a new epoch. clock is MySQL's.
func (s *State) TakeLease(owner string, duration time.Duration, clock time.Time) {
	s.doc.Epoch = watermark.NextEpoch(max(s.doc.Epoch, s.doc.Floor), clock)
	s.doc.Revision++
	s.inheritDoubt()
	if s.doc.Lease.Owner != owner { // a new leader gets time to advance, and keeps the lag
		h := &s.doc.Health
		h.Lag, h.Measured, h.Advanced, h.Stalled = s.Lag(false), s.now(), s.now(), ""
		h.Stuck = model.StuckPartition{}
	}
	s.doc.Lease = model.Lease{Owner: owner, RenewedAt: s.now(), Duration: duration}
}

// RenewLease prepares a save that follows a stored revision. A lease with no owner is free.
func (s *State) RenewLease(lease model.Lease, after uint64) {
	s.doc.Lease, s.doc.Revision = lease, after+1
}

// BreakLease keeps a leader that was only slow from saving over a change made without it.
func (s *State) BreakLease() {
	s.doc.Lease.Owner = ""
	s.doc.Revision++
}

// UseTopic says where this epoch's events go. An empty topic keeps them in the process.
func (s *State) UseTopic(topic string) {
	was := s.doc.Transport.Topic
	if was == topic {
		return
	}
	if was != "" {
		s.RequestReconcileAll("Kafka topic " + was + " is no longer used and may hold unwritten events")
		s.doubtAll()
	}
	s.doc.Transport, s.doc.Health.Kafka = model.TransportState{Topic: topic, Since: s.doc.Epoch}, model.Outage{}
}

// NotePublished records the next offset of each partition.
func (s *State) NotePublished(ends []int64) { s.doc.Transport.Ends = ends }

// NoteTopicCreated records whether the topic is of this pipeline's making.
func (s *State) NoteTopicCreated(created bool) { s.doc.Transport.Created = created }

// NoteLoss follows the loss of events. The next epoch will be above seen.
func (s *State) NoteLoss(cause string, seen watermark.Epoch) {
	s.doc.Floor = max(s.doc.Floor, seen)
	s.RequestReconcileAll(cause)
	s.doubtAll()
}

// NoteRestore follows a restore of the state index, which forgets the failures
// that sinks have listed since. The next epoch will be above seen.
func (s *State) NoteRestore(seen watermark.Epoch) {
	s.NoteLoss("the state index was restored from a backup", seen)
}

// NoteStoreIdentity notices a restore that no running process saw.
func (s *State) NoteStoreIdentity(identity string) {
	if was := s.doc.StoreIdentity; was != "" && was != identity {
		s.NoteRestore(0)
	}
	s.doc.StoreIdentity = identity
}

// Confirm moves the checkpoint, and follows the renames of columns that it passes.
func (s *State) Confirm(position model.Position) {
	s.followRenames(position.RenamesSince(s.doc.Checkpoint))
	s.doc.Checkpoint = position.WithLastReads(nil)
}

// ForgetPosition makes the feed start at the server's present.
func (s *State) ForgetPosition() {
	s.doc.Checkpoint, s.doc.Applied = model.Position{}, model.Position{}
}
