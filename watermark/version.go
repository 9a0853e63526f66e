// Package watermark holds Tidemark's decisions about order and progress. It
// does no I/O, so every rule in it can be tested by enumeration.
package watermark

import (
	"errors"
	"sync/atomic"
	"time"
)

// Epoch numbers a leader's term. It counts tenths of a second since 2025, so a
// leader that has lost its stored state still starts above its predecessors.
type Epoch uint64

// Version orders the writes of one document: an epoch in the high 35 bits and
// a counter in the low 28.
type Version uint64

const (
	counterBits = 28
	// An edit made directly in the index adds one to a document's version.
	// Counting in strides keeps our next write above a few such edits.
	stride    = 8
	epochTick = 100 * time.Millisecond
	// Quick terms can lead the clock by smallLead; a foreign version, by any amount.
	smallLead  = 100
	clockCycle = 1 << 12
	// MaxEpoch is the last epoch whose versions the index accepts.
	MaxEpoch Epoch = 9_200_000_000_000_000_000>>counterBits - 1
)

var epochZero = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// ErrEpochSpent means that a leader must take a new epoch to go on writing.
var ErrEpochSpent = errors.New("the epoch has no versions left")

// NextEpoch returns an epoch above stored and not below the clock.
func NextEpoch(stored Epoch, clock time.Time) Epoch {
	next, now := stored+1, Epoch(max(0, clock.Sub(epochZero)/epochTick))
	if next <= now+smallLead {
		return max(next, now)
	}
	// Far ahead of the clock, counting by ones would repeat an epoch once the
	// state is restored. Keeping the clock's low bits makes that unlikely.
	return next + (now-next)%clockCycle
}

// First is lower than every version issued in e and above all earlier epochs.
func (e Epoch) First() Version { return Version(e << counterBits) }

// Epoch returns the epoch that v belongs to.
func (v Version) Epoch() Epoch { return Epoch(v >> counterBits) }

// Previous returns the highest version below v that a leader can have issued.
func (v Version) Previous() Version { return (v - 1) / stride * stride }

// IssuedBy reports whether a leader of epoch newest or earlier can have issued
// v. Losing to any other version is a fault, not a duplicate.
func (v Version) IssuedBy(newest Epoch) bool {
	return v.Epoch() <= newest && v%stride == 0
}

// FarAbove reports whether v exceeds w by a whole epoch's versions or more. Edits
// made directly in the index add one each, and do not take a document that far.
func (v Version) FarAbove(w Version) bool { return v >= w+1<<counterBits }

// Stamper issues the rising versions of one epoch. It is safe for concurrent use.
type Stamper struct {
	epoch  Epoch
	issued atomic.Uint64
}

// NewStamper starts the versions of epoch.
func NewStamper(epoch Epoch) *Stamper { return &Stamper{epoch: epoch} }

// Next returns a version above all that it returned before.
func (s *Stamper) Next() (Version, error) {
	counter := s.issued.Add(stride)
	if counter >= 1<<counterBits {
		return 0, ErrEpochSpent
	}
	return s.epoch.First() + Version(counter), nil
}
