package flow

import (
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/pacing"
)

// A lane that holds this much live work is full. Many generations get fewer ids each, down to minLiveIDs.
const (
	maxLiveIDs      = 16_000
	minLiveIDs      = 2000
	maxLiveReceipts = 2048
)

// lane is the queue of one share of a generation's ids.
type lane struct {
	queue    *queue
	capacity int
	wake     chan struct{}

	mu       sync.Mutex
	live     map[string]model.Origin
	receipts []*receipt // for live
	pages    []page

	reads        *readLog
	smallBatches *rate.Limiter
	// turn is the one that the lane has asked for and not yet used, or nil.
	turn *pacing.Turn
}

// page is a job's work for one lane.
type page struct {
	ids    []string
	origin model.Origin
	// filling spares a new index the deletes of rows that it never had.
	filling bool
	// documents has one for each id if they were read as a range, and began is when that read began.
	documents []model.Document
	began     moment
	receipt   *receipt
}

// cut returns the first n ids as a page of their own, and keeps the rest.
func (p *page) cut(n int) page {
	first := *p
	first.ids, p.ids = p.ids[:n], p.ids[n:]
	if p.documents != nil {
		first.documents, p.documents = p.documents[:n], p.documents[n:]
	}
	p.receipt.parts.Add(1)
	return first
}

func newLane(q *queue, reads *readLog, capacity int) *lane {
	return &lane{
		queue: q, capacity: capacity, wake: make(chan struct{}, 1), live: map[string]model.Origin{},
		reads: reads, smallBatches: rate.NewLimiter(smallBatchesPerSecond, smallBatchBurst),
	}
}

// offer adds live ids, unless the lane is full. r may be nil.
func (l *lane) offer(ids []staleID, r *receipt) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.live) >= l.capacity || r != nil && len(l.receipts) >= maxLiveReceipts {
		return false
	}
	for _, stale := range ids {
		l.live[stale.id] = stale.origin
	}
	l.receipts = r.join(l.receipts)
	async.Notify(l.wake)
	return true
}

// addAll returns how many of the members were new.
func addAll(set map[string]struct{}, members []string) (added int) {
	before := len(set)
	for _, member := range members {
		set[member] = struct{}{}
	}
	return len(set) - before
}

// mark has r wait for the lane's present work.
func (l *lane) mark(r *receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.receipts = r.join(l.receipts)
	async.Notify(l.wake)
}

func (l *lane) addPage(p page) {
	if len(p.ids) == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	p.receipt.parts.Add(1)
	l.pages = append(l.pages, p)
	async.Notify(l.wake)
}

// canLinger reports whether the lane has live work, and room to spare for more.
func (l *lane) canLinger() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.live) > 0 && len(l.live) < l.capacity/2 && len(l.receipts) < maxLiveReceipts/2
}

func (l *lane) takeLive() (live map[string]model.Origin, receipts []*receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.live) == 0 && len(l.receipts) == 0 {
		return nil, nil
	}
	if len(l.live) > 0 {
		live, l.live = l.live, map[string]model.Origin{}
	}
	receipts, l.receipts = l.receipts, nil
	l.queue.room.Send()
	return live, receipts
}

func (l *lane) hasPages() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.pages) > 0
}

// takePages returns like pages from the head of the queue, with up to limit ids.
func (l *lane) takePages(limit int) (taken []page) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pages) > 0 && limit > 0 {
		next := &l.pages[0]
		switch {
		case len(taken) > 0 && (next.filling != taken[0].filling || next.origin != taken[0].origin):
			return taken
		case len(next.ids) > limit:
			return append(taken, next.cut(limit))
		}
		taken, limit = append(taken, *next), limit-len(next.ids)
		l.pages = slices.Delete(l.pages, 0, 1)
	}
	return taken
}
