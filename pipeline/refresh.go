package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/watermark"
)

// A lookup's every page may sort all its matches, so its pages are long.
const lookupPageSize = 20_000

// followLookup is the fan-out job. A lookup that some row breaks would fail in
// every term, so the job compares everything instead.
func (w *worker) followLookup(ctx context.Context) error {
	if !w.progress.Reconciling {
		lookup := *w.job.Lookup
		w.begin(0)
		err := w.fanOut(ctx, lookup, &w.progress.Cursor)
		if !is[*RowError](err) {
			return err
		}
		w.change(func(job *Job) { job.Outcome = "compared everything, because a lookup failed: " + err.Error() })
		w.progress = JobProgress{Reconciling: true}
	}
	return w.reconcile(ctx)
}

// fanOut submits every document that lookup touches, moving cursor as it goes.
func (w *worker) fanOut(ctx context.Context, lookup Lookup, cursor *watermark.Cursor) error {
	return eachTouched(ctx, w.Options, w.target.plan, lookup, cursor, func(ids []string) error { return w.submitPaced(ctx, ids) })
}

// eachTouched visits the documents after cursor that lookup touches, a page at a
// time. The cursor is at the end of the page being visited, or before it.
func eachTouched(ctx context.Context, o *Options, plan Plan, lookup Lookup, cursor *watermark.Cursor, visit func([]string) error) error {
	cursor.Phase = watermark.ByKey
	for {
		ids, err := retryValue(ctx, o.Log, "find the documents that a change touches", func() ([]string, error) {
			return plan.Resolve(ctx, lookup, cursor, lookupPageSize)
		})
		if errors.Is(err, ErrBatchTooLarge) && len(lookup.Values) > 1 {
			// Each half has a cursor of its own, which says nothing of the other.
			first, second := lookup.halves()
			if err := eachTouched(ctx, o, plan, first, new(*cursor), visit); err != nil {
				return err
			}
			return eachTouched(ctx, o, plan, second, new(*cursor), visit)
		}
		if err != nil {
			return err
		}
		for chunk := range slices.Chunk(ids, o.PageSize) {
			cursor.After = &watermark.Row{Key: chunk[len(chunk)-1]}
			if err := visit(chunk); err != nil {
				return err
			}
		}
		if len(ids) < lookupPageSize {
			return nil
		}
	}
}

func (l Lookup) halves() (first, second Lookup) {
	half := len(l.Values) / 2
	first, second = l, l
	first.Values, second.Values = l.Values[:half:half], l.Values[half:]
	return first, second
}

func (w *worker) submitPaced(ctx context.Context, ids []string) error {
	if err := w.pace(ctx, len(ids)); err != nil {
		return err
	}
	w.progress.Rows += int64(len(ids))
	return w.submit(ctx, ids)
}

// cascade refreshes the documents that hold a key which MySQL has forgotten.
// Reads from before the cascade land first, or the search would miss them.
func (w *worker) cascade(ctx context.Context) error {
	w.begin(0)
	if w.job.Holders == nil {
		return nil // cancelled meanwhile
	}
	if err := w.land(ctx, []string{w.target.index}); err != nil {
		return err
	}
	err := w.submitListed(ctx, Filter{Holders: w.job.Holders}, &w.progress.Listing)
	if !errors.Is(err, ErrNotSearchable) {
		return err
	}
	w.change(func(job *Job) { job.Outcome = "compared everything, because " + err.Error() })
	return w.compareAll(ctx, false, true)
}

func (w *worker) expire(ctx context.Context) error {
	w.begin(0)
	w.ownRate = newRateLimit(w.ExpireRowsPerSecond, w.PageSize)
	return w.submitListed(ctx, Filter{ExpiredField: w.target.generation.Definition.ExpiresAt}, &w.progress.Listing)
}

func (w *worker) submitListed(ctx context.Context, filter Filter, cursor *ListCursor) error {
	for !cursor.Done {
		ids, err := listPage(ctx, w.Options, w.target.index, filter, cursor)
		if err != nil {
			return err
		}
		if err := w.submitPaced(ctx, ids); err != nil {
			return err
		}
	}
	return nil
}

// listPage reads one page of ids from the index and moves the cursor past them.
func listPage(ctx context.Context, o *Options, index string, filter Filter, cursor *ListCursor) ([]string, error) {
	return retryValue(ctx, o.Log, "list the index", func() ([]string, error) {
		ids, next, err := o.Cluster.List(ctx, index, filter, *cursor, o.PageSize)
		if err == nil {
			*cursor = next
		}
		return ids, err
	})
}

// retryFailures writes the failed documents of all the alias's generations again.
func (w *worker) retryFailures(ctx context.Context) error {
	w.begin(0)
	live := w.target
	for _, w.target = range w.targets {
		if w.target.generation.Alias != w.job.Alias {
			continue
		}
		err := Retry(ctx, w.Log, "retry the failures", func() error {
			return w.Store.Failures(ctx, w.target.index, func(page []Failure) error {
				ids := make([]string, len(page))
				for i, failure := range page {
					ids[i] = failure.ID
				}
				return w.submitPaced(ctx, ids)
			})
		})
		if err != nil {
			return err
		}
	}
	w.target = live
	return w.finish(ctx)
}
