package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

const (
	// maxRead is the most documents that a lane reads at once.
	maxRead = 2000
	// Batches that were cut for their size grow back only to this many bytes.
	// Trying larger ones would waste a read each time.
	roomyBatch = 1 << 20
	// A lane that holds this much live work makes the feed wait.
	maxLiveIDs      = 16_000
	maxLiveReceipts = 2048
)

// target is a generation that is being followed.
type target struct {
	generation Generation
	index      string
	plan       Plan
	// following is false until a new generation's fill has begun. Nothing is
	// written to it before, so whatever happened earlier cannot concern it.
	following atomic.Bool
	// readLimit shrinks when documents turn out to be large.
	readLimit atomic.Int64
}

func newTarget(g Generation, plan Plan) *target {
	t := &target{generation: g, index: g.Index(), plan: plan}
	t.readLimit.Store(maxRead)
	return t
}

// receipt runs done once every part of some work has been published.
type receipt struct {
	parts atomic.Int64
	done  func()
}

// newReceipt starts with one part, which the caller releases when it has
// handed out the others.
func newReceipt(done func()) *receipt {
	r := &receipt{done: done}
	r.parts.Store(1)
	return r
}

func (r *receipt) release() {
	if r.parts.Add(-1) == 0 {
		r.done()
	}
}

// lanes turn stale ids into events. An id always takes the same lane, and a
// lane reads, stamps and publishes in turn, so a higher version never carries
// an older read.
type lanes struct {
	all     []*lane
	stamper *watermark.Stamper
	publish func(context.Context, []Event) error
	// swamped is nil in process, where a slow index holds the lanes back itself.
	swamped func(context.Context) bool
	log     *slog.Logger
	// These two are signs of life.
	liveBatches, publishedEvents atomic.Int64
	// lastLive is when live ids were last queued, or nil.
	lastLive atomic.Pointer[time.Time]
}

type lane struct {
	wake chan struct{}
	room chan struct{}

	mu       sync.Mutex
	live     map[*target]map[string]struct{}
	liveIDs  int
	receipts []*receipt // for live
	pages    []page
}

// page is a job's work for one lane.
type page struct {
	target *target
	ids    []string
	// filling spares a new index the deletes of rows that it never had.
	filling bool
	receipt *receipt
}

func newLanes(count int, epoch watermark.Epoch, publish func(context.Context, []Event) error, log *slog.Logger) *lanes {
	ls := &lanes{stamper: watermark.NewStamper(epoch), publish: publish, log: log}
	for range count {
		ls.all = append(ls.all, &lane{
			wake: make(chan struct{}, 1),
			room: make(chan struct{}, 1),
			live: map[*target]map[string]struct{}{},
		})
	}
	return ls
}

func (ls *lanes) split(ids []string) [][]string {
	shares := make([][]string, len(ls.all))
	for _, id := range ids {
		slot := Slot(id, len(shares))
		shares[slot] = append(shares[slot], id)
	}
	return shares
}

// addLive queues ids ahead of all jobs, waiting for room. One goroutine calls it.
func (ls *lanes) addLive(ctx context.Context, t *target, ids []string, r *receipt) error {
	if len(ids) > 0 {
		ls.lastLive.Store(new(time.Now()))
	}
	for slot, share := range ls.split(ids) {
		l := ls.all[slot]
		for len(share) > 0 && !l.offer(t, share, r) {
			if err := await(ctx, l.room); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *lane) offer(t *target, ids []string, r *receipt) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.liveIDs >= maxLiveIDs || len(l.receipts) >= maxLiveReceipts {
		return false
	}
	set := l.live[t]
	if set == nil {
		set = make(map[string]struct{}, len(ids))
		l.live[t] = set
	}
	l.liveIDs -= len(set)
	for _, id := range ids {
		set[id] = struct{}{}
	}
	l.liveIDs += len(set)
	l.attach(r)
	return true
}

func (l *lane) attach(r *receipt) {
	r.parts.Add(1)
	l.receipts = append(l.receipts, r)
	nudge(l.wake)
}

// flush returns once every read that began before the call has been published.
func (ls *lanes) flush(ctx context.Context) error {
	done := make(chan struct{})
	r := newReceipt(func() { close(done) })
	for _, l := range ls.all {
		l.mu.Lock()
		l.attach(r)
		l.mu.Unlock()
	}
	r.release()
	return await(ctx, done)
}

// addPage queues a job's ids. The job bounds how many pages it has queued.
func (ls *lanes) addPage(t *target, ids []string, filling bool, r *receipt) {
	for slot, share := range ls.split(ids) {
		l := ls.all[slot]
		l.mu.Lock()
		for chunk := range slices.Chunk(share, maxRead) {
			r.parts.Add(1)
			l.pages = append(l.pages, page{target: t, ids: chunk, filling: filling, receipt: r})
		}
		l.mu.Unlock()
		nudge(l.wake)
	}
}

// run serves all waiting live ids, then one batch for a job, and so on: live
// changes wait for one batch at most, and cannot starve the jobs.
func (ls *lanes) run(ctx context.Context, l *lane) error {
	for {
		if err := ls.linger(ctx, l); err != nil {
			return err
		}
		live, receipts := l.takeLive()
		for t, set := range live {
			if err := ls.sync(ctx, t, slices.Collect(maps.Keys(set)), false); err != nil {
				return err
			}
			ls.liveBatches.Add(1)
		}
		work, more := l.takePages()
		for _, r := range receipts {
			r.release()
		}
		if err := ls.sync(ctx, work.target, work.ids, work.filling); err != nil {
			return err
		}
		for _, r := range more {
			r.release()
		}
		if len(receipts)+len(more) == 0 {
			if err := await(ctx, l.wake); err != nil {
				return err
			}
		}
	}
}

func (l *lane) takeLive() (map[*target]map[string]struct{}, []*receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.receipts) == 0 {
		return nil, nil
	}
	live, receipts := l.live, l.receipts
	l.live, l.receipts, l.liveIDs = map[*target]map[string]struct{}{}, nil, 0
	nudge(l.room)
	return live, receipts
}

// takePages joins like pages at the head of the queue into one batch.
func (l *lane) takePages() (work page, receipts []*receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pages) > 0 {
		next := l.pages[0]
		if len(receipts) > 0 && (next.target != work.target || next.filling != work.filling || len(work.ids)+len(next.ids) > maxRead) {
			break
		}
		work = page{target: next.target, filling: next.filling, ids: append(work.ids, next.ids...)}
		receipts = append(receipts, next.receipt)
		l.pages = slices.Delete(l.pages, 0, 1)
	}
	return work, receipts
}

func (ls *lanes) sync(ctx context.Context, t *target, ids []string, filling bool) error {
	return t.read(ctx, ls.log, ids, func(ids []string, documents []Document) error {
		version, err := ls.stamper.Next()
		if err != nil {
			return err
		}
		events := make([]Event, 0, len(ids))
		for i, document := range documents {
			event := Event{Op: Put, Index: t.index, ID: ids[i], Version: version, Body: document.Body}
			switch {
			case document.Failure != "":
				event.Op, event.Body = Fail, []byte(document.Failure)
			case document.Body == nil && filling:
				continue
			case document.Body == nil:
				event.Op = Delete
			}
			events = append(events, event)
		}
		if err := ls.publish(ctx, events); err != nil {
			return err
		}
		ls.publishedEvents.Add(int64(len(events)))
		return nil
	})
}

// read visits the documents of ids in batches that fit in memory.
func (t *target) read(ctx context.Context, log *slog.Logger, ids []string, visit func([]string, []Document) error) error {
	for len(ids) > 0 {
		limit := t.readLimit.Load()
		batch := ids[:min(len(ids), int(limit))]
		size := 0
		err := t.bisect(ctx, log, batch, func(ids []string, documents []Document) error {
			for _, document := range documents {
				size += len(document.Body)
			}
			return visit(ids, documents)
		})
		if err != nil {
			return err
		}
		if len(batch) == int(limit) && size < roomyBatch {
			t.readLimit.CompareAndSwap(limit, min(maxRead, limit+limit/16+1))
		}
		ids = ids[len(batch):]
	}
	return nil
}

// bisect halves a batch that is too large or holds a row that breaks the query.
func (t *target) bisect(ctx context.Context, log *slog.Logger, ids []string, visit func([]string, []Document) error) error {
	documents, err := retryValue(ctx, log, "read documents", func() ([]Document, error) { return t.plan.Read(ctx, ids) })
	tooLarge := errors.Is(err, ErrBatchTooLarge)
	switch {
	case err == nil:
		return visit(ids, documents)
	case !tooLarge && !is[*RowError](err):
		return err
	case len(ids) == 1:
		return visit(ids, []Document{{Failure: err.Error()}})
	}
	half := len(ids) / 2
	if tooLarge {
		t.readLimit.Store(int64(half))
	}
	if err := t.bisect(ctx, log, ids[:half], visit); err != nil {
		return err
	}
	return t.bisect(ctx, log, ids[half:], visit)
}
