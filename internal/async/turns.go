package async

import (
	"context"
	"sync/atomic"
	"time"
)

// stuckAfter is how long no turn must have ended before all their holders count as stuck.
const stuckAfter = 250 * time.Millisecond

// Turns is a semaphore that several parties share, and that none can keep from the others.
// While all its holders are stuck, each party may have one turn more: its Spare.
type Turns struct {
	held chan struct{}
	// moved is when a turn last began or ended.
	moved atomic.Pointer[time.Time]
}

// Spare is one party's own turn.
type Spare chan struct{}

// NewSpare returns a spare turn that is free.
func NewSpare() Spare { return make(Spare, 1) }

// NewTurns returns a semaphore of so many turns.
func NewTurns(count int) *Turns {
	t := &Turns{held: make(chan struct{}, count)}
	t.noteMove()
	return t
}

func (t *Turns) noteMove() { t.moved.Store(new(time.Now())) }

// Take waits for a turn, which lasts until end is called. If cancel is ready first, end is nil.
func (t *Turns) Take(ctx context.Context, spare Spare, cancel <-chan struct{}) (end func(), _ error) {
	select {
	case t.held <- struct{}{}:
		return t.begin(), nil
	default:
	}
	for {
		var usable Spare
		untilStuck := stuckAfter - time.Since(*t.moved.Load())
		if untilStuck <= 0 {
			usable, untilStuck = spare, stuckAfter
		}
		select {
		case t.held <- struct{}{}:
			return t.begin(), nil
		case usable <- struct{}{}:
			return func() { <-spare }, nil
		case <-time.After(untilStuck):
		case <-cancel:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *Turns) begin() (end func()) {
	t.noteMove()
	return func() {
		t.noteMove()
		<-t.held
	}
}
