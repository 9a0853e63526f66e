package flow

import (
	"context"
	"hash/maphash"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// A fill's page is cheapest to read whole, as one range of the key, but its ids take all the lanes.
// So it is read outside them. A lane then publishes a document of it only if it has published no
// read of that id that may be newer, and otherwise reads the id again.

const (
	// maxScannedBytes bounds the documents that have been read and wait for their lanes.
	maxScannedBytes = 12 << 20
	// minRememberedReads is the least number of its latest reads that a lane remembers.
	minRememberedReads = 16_000
)

// moment orders the start of a scanned page's read and the lanes' own reads. It rises with each such page.
type moment uint64

// openPages has each scanned page from before its read until it is published.
type openPages struct {
	mu      sync.Mutex
	latest  moment
	waiting map[moment]openPage
}

// openPage has the receipts that wait for a page of a queue.
type openPage struct {
	queue    *queue
	receipts []*receipt
}

func (o *openPages) add(q *queue, r *receipt) moment {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest++
	o.waiting[o.latest] = openPage{q, []*receipt{r}}
	return o.latest
}

// mark has r wait for the queue's pages that are open now.
func (o *openPages) mark(q *queue, r *receipt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for began, p := range o.waiting {
		if p.queue == q {
			o.waiting[began] = openPage{q, r.join(p.receipts)}
		}
	}
}

func (o *openPages) close(began moment) {
	o.mu.Lock()
	p := o.waiting[began]
	delete(o.waiting, began)
	o.mu.Unlock()
	releaseAll(p.receipts)
}

// now returns the present moment, and whether any page is open.
func (o *openPages) now() (_ moment, open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latest, len(o.waiting) > 0
}

// scannedPage is a page of a scan by key that waits to be read.
type scannedPage struct {
	model.Page
	receipt *receipt
}

// AddScanned is AddPage for a page that a fill has just scanned by key. It may wait for an earlier one to be read.
func (ls *Lanes) AddScanned(ctx context.Context, t *target.Target, p model.Page, done func()) {
	r := newReceipt(done)
	own := ls.forward(t, p, true, r)
	select {
	case ls.queues[t].scanned <- scannedPage{own, r}:
	case <-ctx.Done(): // the job stops, but still counts on done
		ls.AddPage(t, model.Page{IDs: own.IDs}, true, r.release)
	}
}

func (ls *Lanes) readScannedPages(ctx context.Context, q *queue) error {
	for {
		select {
		case next := <-q.scanned:
			if err := ls.readScanned(ctx, q, next); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (ls *Lanes) readScanned(ctx context.Context, q *queue, sp scannedPage) error {
	end, err := ls.scanTurns.Take(ctx, q.scanSpare, nil)
	if err != nil {
		return err
	}
	defer end()
	began := ls.open.add(q, sp.receipt)
	whole := newReceipt(func() { ls.open.close(began) })
	err = q.target.Read(ctx, sp.Page, q.withLoadVectors(ctx, func(ids []string, documents []model.Document, published func()) error {
		pages, bytes := make([]page, len(q.lanes)), int64(0)
		for i, id := range ids {
			p := &pages[model.Slot(id, len(pages))]
			p.ids, p.documents = append(p.ids, id), append(p.documents, documents[i])
			bytes += int64(len(documents[i].Body))
		}
		handOut := func(r *receipt) {
			for slot, p := range pages {
				p.filling, p.began, p.receipt = true, began, r
				q.lanes[slot].addPage(p)
			}
		}
		// A stuck generation may hold all the room. Keeping the turn bounds the memory just as well.
		if !ls.scannedBytes.TryAcquire(bytes) {
			defer published()
			return awaitReceipt(ctx, handOut)
		}
		whole.parts.Add(1)
		r := newReceipt(func() {
			ls.scannedBytes.Release(bytes)
			published()
			whole.release()
		})
		handOut(r)
		r.release()
		return nil
	}))
	if err == nil {
		whole.release()
	}
	return err
}

// readLog is what a lane remembers of its reads while scanned pages are open. To bound
// the memory, the lanes with one number share it, whatever their generation.
type readLog struct {
	mu   sync.Mutex
	seed maphash.Seed
	// remembered is how many reads recent takes before it becomes older.
	remembered int
	// recent and older hold when a document was last read, by a hash of its index and id.
	// Two that share a hash cost a needless read.
	recent, older map[uint64]moment
	// recentEnd and olderEnd are the latest moments in those, and forgotten the latest that is in neither.
	recentEnd, olderEnd, forgotten moment
}

func newReadLog(remembered int) *readLog {
	return &readLog{seed: maphash.MakeSeed(), remembered: remembered}
}

func (l *readLog) hash(t *target.Target, id string) uint64 {
	return maphash.String(l.seed, id) ^ maphash.Comparable(l.seed, t)
}

// note is for a read that has ended by now.
func (l *readLog) note(t *target.Target, id string, now moment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.recent) >= l.remembered {
		clear(l.older)
		l.recent, l.older, l.olderEnd, l.forgotten = l.older, l.recent, l.recentEnd, max(l.forgotten, l.olderEnd)
	}
	if l.recent == nil {
		l.recent = map[uint64]moment{}
	}
	l.recentEnd = max(l.recentEnd, now)
	l.recent[l.hash(t, id)] = now
}

// mayHaveRead reports whether a read of the id may have ended after a page's began.
func (l *readLog) mayHaveRead(t *target.Target, id string, began moment) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	hash := l.hash(t, id)
	return max(l.forgotten, l.older[hash], l.recent[hash]) >= began
}
