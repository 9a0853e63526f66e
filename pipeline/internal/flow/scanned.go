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
	mu     sync.Mutex
	latest moment
	// waiting has the receipts that wait for each page.
	waiting map[moment][]*receipt
}

func (o *openPages) add(r *receipt) moment {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest++
	o.waiting[o.latest] = []*receipt{r}
	return o.latest
}

// mark has r wait for the pages that are open now.
func (o *openPages) mark(r *receipt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for began, receipts := range o.waiting {
		r.parts.Add(1)
		o.waiting[began] = append(receipts, r)
	}
}

func (o *openPages) close(began moment) {
	o.mu.Lock()
	receipts := o.waiting[began]
	delete(o.waiting, began)
	o.mu.Unlock()
	for _, r := range receipts {
		r.release()
	}
}

// now returns the present moment, and whether any page is open.
func (o *openPages) now() (_ moment, open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latest, len(o.waiting) > 0
}

// scannedPage is a page of a scan by key that waits to be read.
type scannedPage struct {
	target  *target.Target
	ids     []string
	receipt *receipt
}

// AddScanned is AddPage for a page that a fill has just scanned by key. It may wait for an earlier one to be read.
func (ls *Lanes) AddScanned(ctx context.Context, t *target.Target, ids []string, done func()) {
	r := newReceipt(done)
	own := ls.forward(t, ids, true, r)
	select {
	case ls.scanned <- scannedPage{t, own, r}:
	case <-ctx.Done(): // the job stops, but still counts on done
		ls.AddPage(t, own, true, r.release)
	}
}

func (ls *Lanes) readScannedPages(ctx context.Context) error {
	for {
		select {
		case next := <-ls.scanned:
			if err := ls.readScanned(ctx, next); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (ls *Lanes) readScanned(ctx context.Context, sp scannedPage) error {
	began := ls.open.add(sp.receipt)
	whole := newReceipt(func() { ls.open.close(began) })
	err := sp.target.ReadRange(ctx, sp.ids, func(ids []string, documents []model.Document) error {
		pages, bytes := make([]page, len(ls.all)), 0
		for i, id := range ids {
			p := &pages[model.Slot(id, len(pages))]
			p.ids, p.documents = append(p.ids, id), append(p.documents, documents[i])
			bytes += len(documents[i].Body)
		}
		room := int64(min(bytes, maxScannedBytes))
		if err := ls.scannedBytes.Acquire(ctx, room); err != nil {
			return err
		}
		whole.parts.Add(1)
		r := newReceipt(func() {
			ls.scannedBytes.Release(room)
			whole.release()
		})
		for slot, p := range pages {
			p.target, p.filling, p.began, p.receipt = sp.target, true, began, r
			ls.all[slot].addPage(p)
		}
		r.release()
		return nil
	})
	if err == nil {
		whole.release()
	}
	return err
}

// readLog is what a lane remembers of its reads while scanned pages are open. Only that lane uses it.
type readLog struct {
	seed maphash.Seed
	// remembered is how many reads recent takes before it becomes older.
	remembered int
	// recent and older hold when a document was last read, by a hash of its index and id.
	// Two that share a hash cost a needless read.
	recent, older map[uint64]moment
	// olderEnd is the latest moment in older, and forgotten the latest that is in neither.
	olderEnd, forgotten moment
}

func (l *readLog) hash(t *target.Target, id string) uint64 {
	return maphash.String(l.seed, id) ^ maphash.Comparable(l.seed, t)
}

// note is for a read that has ended by now.
func (l *readLog) note(t *target.Target, id string, now moment) {
	if len(l.recent) >= l.remembered {
		clear(l.older)
		l.recent, l.older, l.olderEnd, l.forgotten = l.older, l.recent, now, max(l.forgotten, l.olderEnd)
	}
	if l.recent == nil {
		l.recent = map[uint64]moment{}
	}
	l.recent[l.hash(t, id)] = now
}

// mayHaveRead reports whether a read of the id may have ended after a page's began.
func (l *readLog) mayHaveRead(t *target.Target, id string, began moment) bool {
	hash := l.hash(t, id)
	return max(l.forgotten, l.older[hash], l.recent[hash]) >= began
}
