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
	// maxRangeBytes bounds the documents that have been read and wait for their lanes.
	maxRangeBytes = 12 << 20
	// A lane remembers between so many and twice so many of its latest reads.
	rememberedReads = 16_000
)

// moment orders the start of a range's read and the lanes' own reads. It rises with each range.
type moment uint64

// openRanges has each range from before its read until it is published.
type openRanges struct {
	mu     sync.Mutex
	latest moment
	// waiting has the receipts that wait for each range.
	waiting map[moment][]*receipt
}

func (o *openRanges) add(r *receipt) moment {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.latest++
	o.waiting[o.latest] = []*receipt{r}
	return o.latest
}

// mark has r wait for the ranges that are open now.
func (o *openRanges) mark(r *receipt) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for began, receipts := range o.waiting {
		r.parts.Add(1)
		o.waiting[began] = append(receipts, r)
	}
}

func (o *openRanges) close(began moment) {
	o.mu.Lock()
	receipts := o.waiting[began]
	delete(o.waiting, began)
	o.mu.Unlock()
	for _, r := range receipts {
		r.release()
	}
}

// now returns the present moment, and whether any range is open.
func (o *openRanges) now() (_ moment, open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latest, len(o.waiting) > 0
}

// keyRange is a page of a scan by key that waits to be read.
type keyRange struct {
	target  *target.Target
	ids     []string
	receipt *receipt
}

// AddRange is AddPage for a page that a fill has just scanned by key. It may wait for an earlier one to be read.
func (ls *Lanes) AddRange(ctx context.Context, t *target.Target, ids []string, done func()) {
	r := newReceipt(done)
	own := ls.forward(t, ids, true, r)
	select {
	case ls.ranges <- keyRange{t, own, r}:
	case <-ctx.Done(): // the job stops, but still counts on done
		ls.AddPage(t, own, true, r.release)
	}
}

func (ls *Lanes) readRanges(ctx context.Context) error {
	for {
		select {
		case next := <-ls.ranges:
			if err := ls.readRange(ctx, next); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (ls *Lanes) readRange(ctx context.Context, kr keyRange) error {
	began := ls.open.add(kr.receipt)
	whole := newReceipt(func() { ls.open.close(began) })
	err := kr.target.ReadRange(ctx, kr.ids, func(ids []string, documents []model.Document) error {
		pages, bytes := make([]page, len(ls.all)), 0
		for i, id := range ids {
			p := &pages[model.Slot(id, len(pages))]
			p.ids, p.documents = append(p.ids, id), append(p.documents, documents[i])
			bytes += len(documents[i].Body)
		}
		room := int64(min(bytes, maxRangeBytes))
		if err := ls.rangeBytes.Acquire(ctx, room); err != nil {
			return err
		}
		whole.parts.Add(1)
		r := newReceipt(func() {
			ls.rangeBytes.Release(room)
			whole.release()
		})
		for slot, p := range pages {
			p.target, p.filling, p.began, p.receipt = kr.target, true, began, r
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

// readLog is what a lane remembers of its reads while ranges are open. Only that lane uses it.
type readLog struct {
	seed maphash.Seed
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
	if len(l.recent) >= rememberedReads {
		clear(l.older)
		l.recent, l.older, l.olderEnd, l.forgotten = l.older, l.recent, now, max(l.forgotten, l.olderEnd)
	}
	if l.recent == nil {
		l.recent = map[uint64]moment{}
	}
	l.recent[l.hash(t, id)] = now
}

// mayHaveRead reports whether a read of the id may have ended after a range's began.
func (l *readLog) mayHaveRead(t *target.Target, id string, began moment) bool {
	hash := l.hash(t, id)
	return max(l.forgotten, l.older[hash], l.recent[hash]) >= began
}
