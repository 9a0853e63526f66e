package flow

import (
	"slices"
	"sync"

	"github.com/tidemark/tidemark/internal/async"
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
}

// page is a job's work for one lane.
type page struct {
	target *target.Target
	ids    []string
	// filling spares a new index the deletes of rows that it never had.
	filling bool
	receipt *receipt
}

func newLane() *lane {
	return &lane{wake: make(chan struct{}, 1), room: make(chan struct{}, 1), live: map[*target.Target]map[string]struct{}{}}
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
	l.mu.Lock()
	defer l.mu.Unlock()
	for chunk := range slices.Chunk(p.ids, target.MaxRead) {
		p.receipt.parts.Add(1)
		l.pages = append(l.pages, page{target: p.target, ids: chunk, filling: p.filling, receipt: p.receipt})
	}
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

// takePages joins like pages at the head of the queue into one batch.
func (l *lane) takePages() (work page, receipts []*receipt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pages) > 0 {
		next := l.pages[0]
		if len(receipts) > 0 && (next.target != work.target || next.filling != work.filling || len(work.ids)+len(next.ids) > target.MaxRead) {
			break
		}
		work = page{target: next.target, filling: next.filling, ids: append(work.ids, next.ids...)}
		receipts = append(receipts, next.receipt)
		l.pages = slices.Delete(l.pages, 0, 1)
	}
	return work, receipts
}
