package flow

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
)

// queue is the work that waits for one generation. Each has its own, and its own goroutines,
// so whatever one waits for holds up no other.
type queue struct {
	target  *target.Target
	lanes   []*lane
	lookups lookupQueue
	scanned chan scannedPage
	// vectors and pending are nil unless the generation has embeddings.
	vectors *vector.Attacher
	pending map[model.Urgency]chan pendingPage
	// room signals that a lane or the lookups can take more.
	room async.Broadcast

	// These are the generation's own turns, for when others are stuck in all the shared ones.
	liveSpare, jobSpare, scanSpare async.Spare

	// shares are the dispatcher's; see leaveBehind.
	shares []*share
	// overdue counts the shares that the checkpoint has stopped waiting for, and that are not done.
	overdue atomic.Int64
}

// newQueue returns a queue whose lanes, and whose lookups, each hold so many live ids or values.
func newQueue(t *target.Target, reads []*readLog, capacity int) *queue {
	q := &queue{
		target: t, scanned: make(chan scannedPage),
		liveSpare: async.NewSpare(), jobSpare: async.NewSpare(), scanSpare: async.NewSpare(),
	}
	q.lookups = lookupQueue{capacity: capacity, wake: make(chan struct{}, 1)}
	for _, log := range reads {
		q.lanes = append(q.lanes, newLane(q, log, capacity))
	}
	return q
}

func (q *queue) split(ids []string) [][]string {
	parts := make([][]string, len(q.lanes))
	for _, id := range ids {
		slot := model.Slot(id, len(parts))
		parts[slot] = append(parts[slot], id)
	}
	return parts
}

// staleID is an id that a live change has made stale.
type staleID struct {
	id     string
	origin model.Origin
}

// splitLive is split for ids that each have an origin.
func (q *queue) splitLive(ids []string, origins []model.Origin) [][]staleID {
	parts := make([][]staleID, len(q.lanes))
	for i, id := range ids {
		slot := model.Slot(id, len(parts))
		parts[slot] = append(parts[slot], staleID{id, origins[i]})
	}
	return parts
}

// liveWork is what a batch has for one queue.
type liveWork struct {
	// byLane has the ids of each lane.
	byLane  [][]staleID
	lookups []model.Lookup
	// fenced is set if reads see the changes. If not, the work comes again.
	fenced bool
}

// offer queues as much of the work as there is room for, and reports whether that was all of it. r may be nil.
func (q *queue) offer(work *liveWork, r *receipt) (all bool) {
	all = true
	for slot, ids := range work.byLane {
		if len(ids) == 0 || q.lanes[slot].offer(ids, r) {
			work.byLane[slot] = nil
		} else {
			all = false
		}
	}
	if len(work.lookups) == 0 || q.lookups.offer(work.lookups, work.fenced, r) {
		work.lookups = nil
		return all
	}
	return false
}

// add queues ids ahead of all jobs, waiting for room.
func (q *queue) add(ctx context.Context, ids []string, origin model.Origin, r *receipt) error {
	for work := (liveWork{byLane: q.splitLive(ids, slices.Repeat([]model.Origin{origin}, len(ids)))}); ; {
		room := q.room.Next()
		if q.offer(&work, r) {
			return nil
		}
		if err := async.Await(ctx, room); err != nil {
			return err
		}
	}
}

// flush returns once all live work that was queued before the call, and each read that had begun, is published.
func (q *queue) flush(ctx context.Context, open *openPages) error {
	if err := awaitReceipt(ctx, q.lookups.mark); err != nil {
		return err
	}
	return awaitReceipt(ctx, func(r *receipt) {
		for _, l := range q.lanes {
			l.mark(r)
		}
		open.mark(q, r)
	})
}

func awaitReceipt(ctx context.Context, handOut func(*receipt)) error {
	done := make(chan struct{})
	r := newReceipt(func() { close(done) })
	handOut(r)
	r.release()
	return async.Await(ctx, done)
}
