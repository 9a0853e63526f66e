package flow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// A lookup that touches more documents than inlineFanOut becomes a job.
const inlineFanOut = 2000

// lookupQueue gathers a generation's lookups, counting each value of a step once.
type lookupQueue struct {
	capacity int
	wake     chan struct{}

	mu       sync.Mutex
	steps    []queuedStep
	values   int
	receipts []*receipt
}

type queuedStep struct {
	model.Lookup
	fenced bool
	values map[string]struct{}
}

// offer adds lookups, unless the queue is full. r may be nil.
func (lq *lookupQueue) offer(lookups []model.Lookup, fenced bool, r *receipt) bool {
	lq.mu.Lock()
	defer lq.mu.Unlock()
	if lq.values >= lq.capacity || r != nil && len(lq.receipts) >= maxLiveReceipts {
		return false
	}
	for _, lookup := range lookups {
		at := slices.IndexFunc(lq.steps, func(s queuedStep) bool { return s.fenced == fenced && s.SameStep(lookup) })
		if at < 0 {
			at = len(lq.steps)
			lq.steps = append(lq.steps, queuedStep{Lookup: lookup.With(nil), fenced: fenced, values: map[string]struct{}{}})
		}
		lq.values += addAll(lq.steps[at].values, lookup.Values) + lookup.Weight() - len(lookup.Values)
	}
	lq.receipts = r.join(lq.receipts)
	async.Notify(lq.wake)
	return true
}

// mark has r wait until the present lookups are resolved, and their documents published.
func (lq *lookupQueue) mark(r *receipt) {
	lq.mu.Lock()
	defer lq.mu.Unlock()
	lq.receipts = r.join(lq.receipts)
	async.Notify(lq.wake)
}

func (lq *lookupQueue) take() (steps []queuedStep, receipts []*receipt) {
	lq.mu.Lock()
	defer lq.mu.Unlock()
	steps, receipts = lq.steps, lq.receipts
	lq.steps, lq.receipts, lq.values = nil, nil, 0
	return steps, receipts
}

// resolveLookups turns a queue's lookups into ids for its lanes, or into jobs, until ctx ends.
func (d *Dispatcher) resolveLookups(ctx context.Context, q *queue) error {
	for {
		if err := async.Await(ctx, q.lookups.wake); err != nil {
			return err
		}
		steps, receipts := q.lookups.take()
		q.room.Send()
		all := newReceipt(func() { releaseAll(receipts) })
		for _, step := range steps {
			whole := step.With(slices.Sorted(maps.Keys(step.values)))
			for _, lookup := range target.SplitLookups([]model.Lookup{whole}) {
				if err := d.resolve(ctx, q, lookup, all, step.fenced); err != nil {
					return err
				}
			}
		}
		all.release()
	}
}

func (d *Dispatcher) resolve(ctx context.Context, q *queue, lookup model.Lookup, r *receipt, fenced bool) error {
	t, inline := q.target, inlineFanOut
	if lookup.EveryRoot { // only a job heeds the guard against mass deletes
		inline = state.FewDocuments
	}
	ids, err := t.Resolve(ctx, lookup, nil, inline+1)
	tooLarge := errors.Is(err, model.ErrBatchTooLarge)
	switch {
	case tooLarge && len(lookup.Values) > 1:
		first, second := target.Halve(lookup)
		if err := d.resolve(ctx, q, first, r, fenced); err != nil {
			return err
		}
		return d.resolve(ctx, q, second, r, fenced)
	case model.IsError[*model.RowError](err):
		trigger := model.Trigger{Table: lookup.Table, Reason: "a lookup failed: " + err.Error(), Fix: "fix the row or the SQL that fails"}
		d.recorder.Defer(model.Deferred{Index: t.Index, ReconcileReason: trigger.Reason, Evidence: model.Logged, Trigger: trigger})
	case err != nil && !tooLarge:
		return err
	case err == nil && len(ids) <= inline:
		return q.add(ctx, ids, lookup.Origin(), r)
	case fenced:
		d.recorder.Defer(model.Deferred{Index: t.Index, Lookup: &lookup})
	}
	return nil
}
