// Package trap decides which requests a test proxy interferes with, and lets the
// test learn that it has. It is how races are forced rather than slept for.
package trap

import (
	"context"
	"fmt"
	"sync"
)

// Trap catches a run of the requests offered to it, until it is released.
type Trap struct {
	released chan struct{}

	mu      sync.Mutex
	skip    int
	left    int // negative: no limit
	hits    int
	changed chan struct{} // closed and replaced at every hit
}

// New returns a trap that lets skip requests pass and catches the next times
// requests, or all the rest if times is 0.
func New(skip, times int) *Trap {
	if times == 0 {
		times = -1
	}
	return &Trap{skip: skip, left: times, released: make(chan struct{}), changed: make(chan struct{})}
}

// Catches is called by a proxy once for each matching request.
func (t *Trap) Catches() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.left == 0:
		return false
	case t.skip > 0:
		t.skip--
		return false
	case t.left > 0:
		t.left--
	}
	return true
}

// Spring is called by a proxy once the interference is in place. That can be later
// than Catches: a reply is held only after the server has produced it.
func (t *Trap) Spring() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hits++
	close(t.changed)
	t.changed = make(chan struct{})
}

// Hold springs the trap and blocks. It reports whether the trap was released
// before ctx ended.
func (t *Trap) Hold(ctx context.Context) bool {
	t.Spring()
	select {
	case <-t.released:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Await returns once the trap has sprung n times in all.
func (t *Trap) Await(ctx context.Context, n int) error {
	for {
		t.mu.Lock()
		hits, changed := t.hits, t.changed
		t.mu.Unlock()
		if hits >= n {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("the trap sprang %d of %d times: %w", hits, n, context.Cause(ctx))
		}
	}
}

// Release lets held requests go on and disarms the trap.
func (t *Trap) Release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.left = 0
	select {
	case <-t.released:
	default:
		close(t.released)
	}
}
