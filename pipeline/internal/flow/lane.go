package flow

import (
	"hash/maphash"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// A lane that holds this much live work makes the feed wait.
const (
	maxLiveIDs      = 16_000
	maxLiveReceipts = 2048
)

// lane is the queue of one share of the ids.
type lane struct {
	wake chan struct{}
	room chan struct{}

	mu       sync.Mutex
	live     map[*target.Target]map[string]struct{}
	liveIDs  int
	receipts []*receipt // for live
	pages    []page

	reads        readLog
	smallBatches *rate.Limiter
}

// page is a job's work for one lane.
type page struct {
	target *target.Target
	ids    []string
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

func newLane(rememberedReads int) *lane {
	return &lane{
		wake: make(chan struct{}, 1), room: make(chan struct{}, 1), live: map[*target.Target]map[string]struct{}{},
		reads: readLog{seed: maphash.MakeSeed(), remembered: rememberedReads}, smallBatches: rate.NewLimiter(smallBatchesPerSecond, smallBatchBurst),
	}
}

// offer adds live ids, unless the lane is full.
func (l *lane) offer(t *target.Target, ids []string, r *receipt) bool {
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

// mark has r wait for the lane's present work.
func (l *lane) mark(r *receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attach(r)
}

func (l *lane) attach(r *receipt) {
	r.parts.Add(1)
	l.receipts = append(l.receipts, r)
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
	return l.liveIDs > 0 && l.liveIDs < maxLiveIDs/2 && len(l.receipts) < maxLiveReceipts/2
}

func (l *lane) takeLive() (map[*target.Target]map[string]struct{}, []*receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.receipts) == 0 {
		return nil, nil
	}
	live, receipts := l.live, l.receipts
	l.live, l.receipts, l.liveIDs = map[*target.Target]map[string]struct{}{}, nil, 0
	async.Notify(l.room)
	return live, receipts
}

// takePages returns like pages from the head of the queue, with up to limit ids.
func (l *lane) takePages(limit int) (taken []page) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pages) > 0 {
		next := &l.pages[0]
		switch {
		case len(taken) == 0 && len(next.ids) > limit:
			return []page{next.cut(limit)}
		case len(taken) > 0 && (next.target != taken[0].target || next.filling != taken[0].filling || len(next.ids) > limit):
			return taken
		}
		taken, limit = append(taken, *next), limit-len(next.ids)
		l.pages = slices.Delete(l.pages, 0, 1)
	}
	return taken
}
