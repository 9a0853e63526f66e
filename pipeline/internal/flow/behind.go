package flow

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// All generations share the feed and the checkpoint. One that keeps them waiting for longer than
// sharePatience, whatever the reason, is left behind: a catch-up job is stored for it, and
// the checkpoint moves on. It still gets the changes that its queue has room for. If it has lost
// none by the time that the queue is empty, the job has nothing to do; otherwise it reads the log again.
const (
	sharePatience = 2 * time.Second
	// patienceStep is how often that is checked.
	patienceStep = sharePatience / 8
)

// share is one generation's part of a batch.
type share struct {
	since time.Time
	batch *receipt
	// settled is set once the batch has stopped waiting for the share.
	settled atomic.Bool
}

// hand gives a queue its part of a batch that has passed the fence.
func (d *Dispatcher) hand(ctx context.Context, q *queue, work liveWork, batch *receipt) error {
	if q.overdue.Load() > 0 {
		// The job is stored second, because it must not end before this work is in the queue.
		queued := q.offer(&work, nil)
		d.deferToCatchUp(q, queued)
		return nil
	}
	s := &share{since: time.Now(), batch: batch}
	batch.parts.Add(1)
	q.shares = append(q.openShares(), s)
	r := newReceipt(func() {
		if s.settled.CompareAndSwap(false, true) {
			batch.release()
		} else {
			q.overdue.Add(-1)
		}
	})
	defer r.release()
	for {
		room := q.room.Next()
		if q.offer(&work, r) {
			return nil
		}
		select {
		case <-room:
		case <-d.patience.C:
			if d.isToBeLeft(q) {
				d.leaveBehind(q, false)
				return nil
			}
		case <-ctx.Done():
			r.parts.Add(1) // part of the work was not queued, so the share must never be done
			return ctx.Err()
		}
	}
}

// openShares drops the settled shares at the head of the list, and returns the rest.
func (q *queue) openShares() []*share {
	for len(q.shares) > 0 && q.shares[0].settled.Load() {
		q.shares[0] = nil
		q.shares = q.shares[1:]
	}
	return q.shares
}

// late reports whether the queue has had some work for longer than the others can wait.
func (q *queue) late() bool {
	open := q.openShares()
	return len(open) > 0 && time.Since(open[0].since) > sharePatience
}

// isToBeLeft reports whether a queue is late while another could go on. When none could, the feed
// simply waits, which costs nothing to recover from.
func (d *Dispatcher) isToBeLeft(q *queue) bool {
	return q.late() && slices.ContainsFunc(d.queues, func(other *queue) bool {
		return other.target.Following.Load() && other.overdue.Load() == 0 && !other.late()
	})
}

func (d *Dispatcher) leaveLateBehind() {
	for _, q := range d.queues {
		if d.isToBeLeft(q) {
			d.leaveBehind(q, true)
		}
	}
}

// leaveBehind lets the checkpoint pass a queue's shares. queued says that the queue has all of their work.
func (d *Dispatcher) leaveBehind(q *queue, queued bool) {
	d.deferToCatchUp(q, queued)
	for _, s := range q.shares {
		q.overdue.Add(1)
		if s.settled.CompareAndSwap(false, true) {
			s.batch.release()
		} else {
			q.overdue.Add(-1)
		}
	}
	q.shares = nil
}

func (d *Dispatcher) deferToCatchUp(q *queue, queued bool) {
	d.recorder.Defer(model.Deferred{Index: q.target.Index, CatchUp: true, Queued: queued})
}
