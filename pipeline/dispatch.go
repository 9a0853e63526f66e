package pipeline

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

const (
	// fencePatience is how long a fence may hold up reads before they go ahead
	// without it, to be repeated when it passes.
	fencePatience = 100 * time.Millisecond
	// Past maxHeldIDs, changes that wait for a fence are traded for a reconcile.
	maxHeldIDs = 200_000
	// Past maxUnconfirmed batches the feed waits. The lanes' limits do not cover
	// batches that touch no lane, or only lanes that are not stuck.
	maxUnconfirmed = 10_000
	// A lookup that touches more documents than inlineFanOut becomes a job.
	inlineFanOut    = 2000
	maxLookupValues = 500
)

// dispatcher takes changes from the feed, through the fence, to the lanes, and
// moves the checkpoint as the lanes acknowledge them.
type dispatcher struct {
	*term
	confirmations chan chan struct{}
	// room signals that the ledger has shrunk.
	room chan struct{}

	// held are the batches that no fence has covered yet, oldest first.
	held    []*batch
	heldIDs int
	// Two fences run at most: the oldest, which guarantees progress, and the
	// newest, which covers everything if the oldest is stuck behind a lock.
	oldest, newest *attempt

	// confirmedBatches is a sign of life.
	confirmedBatches atomic.Int64

	mu     sync.Mutex
	ledger watermark.Ledger[*batch]
}

type batch struct {
	Changes
	ticket watermark.Ticket
	// confirmed, if set, is closed when this batch and all before it are.
	confirmed chan struct{}
}

type attempt struct {
	covers watermark.Ticket
	cancel context.CancelFunc
	result chan error
}

func (a *attempt) outcome() <-chan error {
	if a == nil {
		return nil
	}
	return a.result
}

// confirm returns once all that the feed has collected is acknowledged, and
// the jobs that it caused are in the state.
func (d *dispatcher) confirm(ctx context.Context) error {
	confirmed := make(chan struct{})
	select {
	case d.confirmations <- confirmed:
		return await(ctx, confirmed)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *dispatcher) run(ctx context.Context) error {
	for {
		ready, confirmations := d.feed.Ready(), d.confirmations
		var room chan struct{}
		if d.full() {
			ready, confirmations, room = nil, nil, d.room
		}
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-room:
		case <-ready:
			err = d.admit(ctx, &batch{Changes: d.feed.Take()})
		case confirmed := <-confirmations:
			err = d.admit(ctx, &batch{Changes: d.feed.Take(), confirmed: confirmed})
		case result := <-d.oldest.outcome():
			err = d.passed(ctx, d.oldest, result)
		case result := <-d.newest.outcome():
			err = d.passed(ctx, d.newest, result)
		}
		if err != nil {
			return err
		}
	}
}

func (d *dispatcher) full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ledger.Len() >= maxUnconfirmed
}

func (d *dispatcher) admit(ctx context.Context, b *batch) error {
	if len(b.Stale) == 0 && b.Fence == nil && b.confirmed == nil && len(d.held) > 0 {
		d.held[len(d.held)-1].Position = b.Position
		return nil
	}
	d.mu.Lock()
	b.ticket = d.ledger.Add(b)
	d.mu.Unlock()
	d.held = append(d.held, b)
	d.heldIDs += b.size()
	if b.Fence != nil {
		fence := d.startFence(ctx, b)
		patience := time.NewTimer(fencePatience)
		defer patience.Stop()
		select {
		case result := <-fence.result:
			return d.passed(ctx, fence, result)
		case <-patience.C:
		}
	} else if len(d.held) == 1 {
		return d.release(ctx, b.ticket)
	}
	// An unfenced read may be stale, so it confirms nothing.
	if err := d.submit(ctx, b, newReceipt(func() {}), false); err != nil {
		return err
	}
	if d.heldIDs > maxHeldIDs {
		d.giveUpHeld()
	}
	return nil
}

func (d *dispatcher) startFence(ctx context.Context, b *batch) *attempt {
	ctx, cancel := context.WithCancel(ctx)
	a := &attempt{covers: b.ticket, cancel: cancel, result: make(chan error, 1)}
	fence := b.Fence
	go func() {
		a.result <- Retry(ctx, d.Log, "wait for a commit to become visible", func() error { return fence(ctx) })
	}()
	if d.newest != nil {
		d.newest.cancel()
	}
	if d.oldest == nil {
		d.oldest, d.newest = a, nil
	} else {
		d.newest = a
	}
	return a
}

func (d *dispatcher) passed(ctx context.Context, a *attempt, result error) error {
	a.cancel()
	if result != nil {
		return result
	}
	if a == d.oldest {
		d.oldest, d.newest = d.newest, nil
	} else {
		d.oldest.cancel()
		d.oldest, d.newest = nil, nil
	}
	return d.release(ctx, a.covers)
}

// release submits the held batches up to covered, and those after it that have
// no fence of their own.
func (d *dispatcher) release(ctx context.Context, covered watermark.Ticket) error {
	for len(d.held) > 0 && (d.held[0].ticket <= covered || d.held[0].Fence == nil) {
		b := d.held[0]
		d.held[0] = nil
		d.held = d.held[1:]
		d.heldIDs -= b.size()
		r := newReceipt(func() { d.acknowledge(b.ticket) })
		if err := d.submit(ctx, b, r, true); err != nil {
			return err
		}
		b.Stale = nil
		r.release()
	}
	return nil
}

func (d *dispatcher) giveUpHeld() {
	for _, b := range d.held {
		for i := range b.Stale {
			b.Stale[i] = Stale{Doubt: "too many changes waited for a commit to become visible"}
		}
	}
	d.heldIDs = 0
}

func (d *dispatcher) submit(ctx context.Context, b *batch, r *receipt, fenced bool) error {
	for i, stale := range b.Stale {
		t := d.targets[i]
		if !t.following.Load() {
			continue
		}
		if stale.Repeats > 0 {
			d.node.counters.of(t.index).duplicates.Add(int64(stale.Repeats))
		}
		if err := d.lanes.addLive(ctx, t, stale.IDs, r); err != nil {
			return err
		}
		for _, lookup := range splitLookups(stale.Lookups) {
			if err := d.resolve(ctx, t, lookup, r, fenced); err != nil {
				return err
			}
		}
		if !fenced || stale.Doubt == "" && len(stale.Holders) == 0 {
			continue
		}
		d.changeJobs(func(s *State) {
			if stale.Doubt != "" && s.doubt(t.index, stale.Doubt) {
				d.Log.Warn("changes cannot be traced to their documents; reconciling", "index", t.index, "cause", stale.Doubt)
			}
			for _, holders := range stale.Holders {
				s.oweCascade(t.index, holders)
			}
		})
	}
	return nil
}

func (d *dispatcher) resolve(ctx context.Context, t *target, lookup Lookup, r *receipt, fenced bool) error {
	ids, err := retryValue(ctx, d.Log, "find the documents that a change touches", func() ([]string, error) {
		return t.plan.Resolve(ctx, lookup, nil, inlineFanOut+1)
	})
	tooLarge := errors.Is(err, ErrBatchTooLarge)
	switch {
	case tooLarge && len(lookup.Values) > 1:
		first, second := lookup.halves()
		if err := d.resolve(ctx, t, first, r, fenced); err != nil {
			return err
		}
		return d.resolve(ctx, t, second, r, fenced)
	case is[*RowError](err):
		d.changeJobs(func(s *State) { s.doubt(t.index, "a lookup failed: "+err.Error()) })
	case err != nil && !tooLarge:
		return err
	case err == nil && len(ids) <= inlineFanOut:
		return d.lanes.addLive(ctx, t, ids, r)
	case fenced:
		d.changeJobs(func(s *State) { s.oweFanOut(t.index, lookup) })
	}
	return nil
}

func (d *dispatcher) acknowledge(ticket watermark.Ticket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range d.ledger.Acknowledge(ticket) {
		d.keeper.with(func(s *State) { s.Checkpoint = b.Position })
		d.confirmedBatches.Add(1)
		nudge(d.room)
		if b.confirmed != nil {
			close(b.confirmed)
		}
	}
}

// oldestUnconfirmed returns when the oldest change in flight was committed, or zero.
func (d *dispatcher) oldestUnconfirmed() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	if b, ok := d.ledger.Oldest(); ok {
		return b.Committed
	}
	return time.Time{}
}
