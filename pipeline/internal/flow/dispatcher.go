package flow

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/apply"
	"github.com/tidemark/tidemark/pipeline/internal/target"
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
)

// Dispatcher takes changes from the feed, through the fence, to the lanes, and
// moves the checkpoint as the lanes acknowledge them.
type Dispatcher struct {
	feed model.Feed
	// queues has one for each of the feed's plans.
	queues   []*queue
	lanes    *Lanes
	recorder Recorder
	counters *apply.Counters
	log      *slog.Logger

	patience      *time.Ticker
	confirmations chan chan struct{}
	// room signals that the ledger has shrunk.
	room chan struct{}

	// held are the batches that no fence has covered yet, oldest first.
	held    []*batch
	heldIDs int
	// Two fences run at most: the oldest, which guarantees progress, and the
	// newest, which covers everything if the oldest is stuck.
	oldest, newest *attempt

	confirmedBatches atomic.Int64

	mu     sync.Mutex
	ledger watermark.Ledger[*batch]
}

type batch struct {
	model.Changes
	ticket watermark.Ticket
	// confirmed, if set, is closed when this batch and all before it are.
	confirmed chan struct{}
}

// keys counts the keys that the batch holds.
func (b *batch) keys() (count int) {
	for _, stale := range b.Stale {
		count += len(stale.IDs)
		for _, lookup := range stale.Lookups {
			count += len(lookup.Values)
		}
		for _, keySearch := range stale.KeySearch {
			count += len(keySearch.Values)
		}
	}
	return count
}

// attempt is a fence that is being waited for.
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

// NewDispatcher returns a dispatcher for a feed of the targets' plans.
func NewDispatcher(feed model.Feed, targets target.Set, lanes *Lanes, recorder Recorder, counters *apply.Counters, log *slog.Logger) *Dispatcher {
	d := &Dispatcher{
		feed: feed, lanes: lanes, recorder: recorder, counters: counters, log: log,
		confirmations: make(chan chan struct{}), room: make(chan struct{}, 1),
	}
	for _, t := range targets {
		d.queues = append(d.queues, lanes.queues[t])
	}
	return d
}

// LiveProgress rises while live changes move. The work of jobs does not count.
func (d *Dispatcher) LiveProgress() int64 {
	return d.confirmedBatches.Load() + d.lanes.liveBatches.Load()
}

// CatchUp returns once the feed has collected all that was committed before the call.
// Unless hurried, it does not make the feed do extra work.
func (d *Dispatcher) CatchUp(ctx context.Context, hurried bool) error {
	return retry.Do(ctx, d.log, "find the end of the changes", func() error { return d.feed.CatchUp(ctx, hurried) })
}

// Confirm returns once all that the feed has collected is acknowledged, and
// the jobs that it caused are in the state.
func (d *Dispatcher) Confirm(ctx context.Context) error {
	confirmed := make(chan struct{})
	select {
	case d.confirmations <- confirmed:
		return async.Await(ctx, confirmed)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Run dispatches until ctx ends or a fault ends the term.
func (d *Dispatcher) Run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for _, q := range d.queues {
		tasks.Go(func() error { return d.resolveLookups(ctx, q) })
	}
	tasks.Go(func() error { return d.dispatch(ctx) })
	return tasks.Wait()
}

func (d *Dispatcher) dispatch(ctx context.Context) error {
	d.patience = time.NewTicker(patienceStep)
	defer d.patience.Stop()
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
		case <-d.patience.C:
			d.leaveLateBehind()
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

func (d *Dispatcher) full() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.ledger.Len() >= maxUnconfirmed
}

func (d *Dispatcher) admit(ctx context.Context, b *batch) error {
	if len(b.Stale) == 0 && b.Fence == nil && b.confirmed == nil && len(d.held) > 0 {
		d.held[len(d.held)-1].Position = b.Position
		return nil
	}
	d.mu.Lock()
	b.ticket = d.ledger.Add(b)
	d.mu.Unlock()
	d.held = append(d.held, b)
	d.heldIDs += b.keys()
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
	d.submitUnfenced(b)
	if d.heldIDs > maxHeldIDs {
		d.reconcileInsteadOfHolding()
	}
	return nil
}

func (d *Dispatcher) startFence(ctx context.Context, b *batch) *attempt {
	ctx, cancel := context.WithCancel(ctx)
	a := &attempt{covers: b.ticket, cancel: cancel, result: make(chan error, 1)}
	fence := b.Fence
	go func() {
		a.result <- retry.Do(ctx, d.log, "wait for a commit to become visible", func() error { return fence(ctx) })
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

func (d *Dispatcher) passed(ctx context.Context, a *attempt, result error) error {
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
func (d *Dispatcher) release(ctx context.Context, covered watermark.Ticket) error {
	for len(d.held) > 0 && (d.held[0].ticket <= covered || d.held[0].Fence == nil) {
		b := d.held[0]
		d.held[0] = nil
		d.held = d.held[1:]
		d.heldIDs -= b.keys()
		r := newReceipt(func() { d.acknowledge(b.ticket) })
		if err := d.submit(ctx, b, r); err != nil {
			return err
		}
		b.Stale = nil
		r.release()
	}
	return nil
}

func (d *Dispatcher) reconcileInsteadOfHolding() {
	for _, b := range d.held {
		for i, stale := range b.Stale {
			b.Stale[i] = model.Stale{ReconcileReason: "too many changes waited for a commit to become visible", ReasonLogged: stale.Evidence() == model.Logged}
		}
	}
	d.heldIDs = 0
}

// submitUnfenced queues what there is room for. Those reads may be stale, so they confirm nothing.
func (d *Dispatcher) submitUnfenced(b *batch) {
	for i, stale := range b.Stale {
		if q := d.queues[i]; q.target.Following.Load() {
			q.offer(&liveWork{byLane: q.splitLive(stale.IDs, stale.Origins), lookups: stale.Lookups}, nil)
		}
	}
}

func (d *Dispatcher) submit(ctx context.Context, b *batch, r *receipt) error {
	for i, stale := range b.Stale {
		q := d.queues[i]
		if !q.target.Following.Load() {
			continue
		}
		index := q.target.Index
		d.counters.Work.Add(index, stale.Work)
		if stale.Repeats > 0 {
			d.counters.OfIndex(index).Duplicates.Add(int64(stale.Repeats))
		}
		if len(stale.IDs)+len(stale.Lookups) > 0 {
			if err := d.hand(ctx, q, liveWork{byLane: q.splitLive(stale.IDs, stale.Origins), lookups: stale.Lookups, fenced: true}, r); err != nil {
				return err
			}
		}
		if stale.ReconcileReason != "" {
			d.recorder.Defer(model.Deferred{
				Index: index, ReconcileReason: stale.ReconcileReason, ReconcileShards: stale.ReconcileShards, Evidence: stale.Evidence(), Trigger: stale.ReconcileTrigger,
			})
		}
		for _, keySearch := range stale.KeySearch {
			d.recorder.Defer(model.Deferred{Index: index, KeySearch: &keySearch})
		}
	}
	return nil
}

func (d *Dispatcher) acknowledge(ticket watermark.Ticket) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, b := range d.ledger.Acknowledge(ticket) {
		d.recorder.Confirm(b.Position)
		d.confirmedBatches.Add(1)
		async.Notify(d.room)
		if b.confirmed != nil {
			close(b.confirmed)
		}
	}
}

// OldestUnconfirmed returns when the oldest change in flight was committed, or zero.
func (d *Dispatcher) OldestUnconfirmed() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	if b, ok := d.ledger.Oldest(); ok {
		return b.Committed
	}
	return time.Time{}
}
