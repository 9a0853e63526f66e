package pacing

import (
	"math"
	"slices"
	"sync"
	"time"
)

// TurnPatience is how long a turn keeps others waiting at most. So jobs go on past one that is stuck.
const TurnPatience = 500 * time.Millisecond

// window is how many turns may be under way. Below 1, it is the share of the time that one may.
type window float64

// unlimited is the window while jobs are not held back.
const unlimited window = math.MaxInt32

// turns lets batches of jobs start in the order in which they ask, as the window allows.
type turns struct {
	mu      sync.Mutex
	window  window
	waiting []*Turn
	// counted is how many turns take up the window.
	counted int
	// lastAsked is when a job last asked for a turn, and lastWaited when one had to wait for it.
	lastAsked, lastWaited time.Time
	// lengths are those of the turns that have ended in this step.
	lengths []time.Duration
}

// Turn is the right to have one batch of a job under way.
type Turn struct {
	of    *turns
	ready chan struct{}
	// These are under the mutex of turns. expiry stops the turn from being counted, and is nil unless it is.
	began  time.Time
	expiry *time.Timer
}

func (ts *turns) ask() *Turn {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := &Turn{of: ts, ready: make(chan struct{})}
	ts.waiting, ts.lastAsked = append(ts.waiting, t), time.Now()
	ts.admit()
	if t.expiry == nil {
		ts.lastWaited = ts.lastAsked
	}
	return t
}

func (ts *turns) resize(w window) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.window = w
	ts.admit()
}

func (ts *turns) limited() bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.window < unlimited
}

func (ts *turns) askedWithin(d time.Duration) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return len(ts.waiting) > 0 || time.Since(ts.lastAsked) < d
}

func (ts *turns) waitedWithin(d time.Duration) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return len(ts.waiting) > 0 || time.Since(ts.lastWaited) < d
}

func (ts *turns) takeLengths() (lengths []time.Duration) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	lengths, ts.lengths = ts.lengths, nil
	return lengths
}

func (ts *turns) admit() {
	for len(ts.waiting) > 0 && window(ts.counted) < ts.window {
		t := ts.waiting[0]
		ts.waiting = slices.Delete(ts.waiting, 0, 1)
		ts.counted++
		t.began, t.expiry = time.Now(), time.AfterFunc(TurnPatience, t.expire)
		close(t.ready)
	}
}

// Ready is closed when the turn begins.
func (t *Turn) Ready() <-chan struct{} { return t.ready }

// End must be called once, whether or not the turn has begun.
func (t *Turn) End() {
	ts := t.of
	ts.mu.Lock()
	defer ts.mu.Unlock()
	took := time.Since(t.began)
	if !t.began.IsZero() && len(ts.lengths) < mostTimings {
		ts.lengths = append(ts.lengths, took)
	}
	switch {
	case t.expiry == nil:
		ts.waiting = slices.DeleteFunc(ts.waiting, func(other *Turn) bool { return other == t })
	case 0 < ts.window && ts.window < 1:
		t.expiry.Reset(min(time.Duration(float64(took)/float64(ts.window)), TurnPatience) - took)
	default:
		t.uncount()
	}
}

func (t *Turn) expire() {
	t.of.mu.Lock()
	defer t.of.mu.Unlock()
	if t.expiry != nil {
		t.uncount()
	}
}

func (t *Turn) uncount() {
	t.expiry.Stop()
	t.expiry = nil
	t.of.counted--
	t.of.admit()
}
