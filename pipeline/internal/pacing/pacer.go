// Package pacing keeps jobs from slowing the users of the served indexes. While there are any, it
// times live changes and a search of its own, and lets jobs have only as much under way as those allow.
package pacing

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	// The window changes once in a step, which has a search of our own at each probeInterval.
	step          = time.Second
	probeInterval = step / 10
	// firstLook is how soon after a job's start users' searches are noticed.
	firstLook = step / 5
	// Users are expected for so long after a change or a search.
	usersExpected = 10 * time.Second
	// Jobs count as at work for so long after they have asked for a turn.
	jobsExpected = 3 * time.Second
	// A live batch is timed only up to so many ids. A larger one takes long by itself.
	mostTimedIDs = 20
	// mostTimings bounds those of one step.
	mostTimings = 1000
)

// Pacer hands out the turns of all the jobs of one process. Until it runs, it holds none back.
type Pacer struct {
	turns turns
	// asked signals that a job has asked for a turn.
	asked chan struct{}

	mu         sync.Mutex
	controller controller
	// served are the indexes that have users, as of the last step.
	served []string
	// lastUsed is when one of them was last changed or searched.
	lastUsed time.Time
	timings  timings
}

// New returns a pacer for so many lanes.
func New(lanes int) *Pacer {
	// Through Kafka a lane's next batch can be on its way while the index takes the last.
	return &Pacer{turns: turns{window: unlimited}, asked: make(chan struct{}, 1), controller: newController(window(2 * lanes))}
}

// Ask joins the queue for a turn.
func (p *Pacer) Ask() *Turn {
	defer async.Notify(p.asked)
	return p.turns.ask()
}

// Take waits for a turn, which lasts until end is called.
func (p *Pacer) Take(ctx context.Context) (end func(), _ error) {
	turn := p.Ask()
	if err := async.Await(ctx, turn.Ready()); err != nil {
		turn.End()
		return nil, err
	}
	return turn.End, nil
}

// Bounded reports whether an index is served. Its users may come at any moment, so jobs must never have much under way.
func (p *Pacer) Bounded() bool { return p.turns.limited() }

// HasUsers reports whether a served index was changed or searched lately.
func (p *Pacer) HasUsers() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.controller.window != unlimited
}

// HeldBack reports whether a job has had to wait for a turn in the last step.
func (p *Pacer) HeldBack() bool { return p.turns.waitedWithin(step) }

// Serves reports whether the index has users to spare.
func (p *Pacer) Serves(index string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.served, index)
}

// NoteLive records how long a batch of live changes took to read and publish.
func (p *Pacer) NoteLive(index string, ids int, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.served, index) {
		return
	}
	p.noteUse()
	if ids <= mostTimedIDs {
		p.timings.add(liveChanges, took)
	}
}

// noteUse is called under mu. Jobs give way at once, without waiting for the step to end.
func (p *Pacer) noteUse() {
	p.lastUsed = time.Now()
	p.controller.meetUsers()
	p.resize()
}

// resize is called under mu.
func (p *Pacer) resize() {
	allowed := p.controller.allowed()
	if len(p.served) > 0 {
		allowed = min(allowed, p.controller.most)
	}
	p.turns.resize(allowed)
}

// Run adjusts the window until ctx ends. It asks the cluster nothing unless a job is at work beside a served index.
func (p *Pacer) Run(ctx context.Context, cluster model.SearchWatcher, served func() []string, log *slog.Logger) error {
	defer p.stop()
	w := watch{Pacer: p, cluster: cluster, log: log}
	for ctx.Err() == nil {
		indexes := served()
		p.mu.Lock()
		p.served, p.timings = indexes, timings{}
		p.resize()
		p.mu.Unlock()
		if len(indexes) > 0 && p.turns.askedWithin(jobsExpected) {
			w.observe(ctx, indexes)
			w.report()
			p.endStep(true)
			continue
		}
		w.warm = false
		p.endStep(false)
		var asked chan struct{}
		if len(indexes) > 0 {
			asked = p.asked
		}
		_ = async.SleepUnless(ctx, step, asked) // the loop sees that ctx has ended
	}
	return ctx.Err()
}

// stop lets the batches that are left go at once, since the end of a term waits for them.
func (p *Pacer) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.served = nil
	p.controller.loseUsers()
	p.resize()
}

// endStep sets the window for the next step. observed says that jobs were at work in this one.
func (p *Pacer) endStep(observed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timings[batches] = p.turns.takeLengths()
	switch {
	case time.Since(p.lastUsed) >= usersExpected:
		p.controller.loseUsers()
	case observed:
		p.controller.step(p.timings.typical(), p.HeldBack())
	default:
		p.controller.loseJobs()
	}
	p.resize()
}
