package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/tidemark/tidemark/watermark"
)

// ReplayCount is what a replay would do. A document counts once for each change.
type ReplayCount struct {
	// FromTable counts the rows whose updated_at is in the range or its overlap.
	FromTable int64
	// FromLog counts the documents that the logged changes of that time touch.
	FromLog int64
	// Reconcile is why everything would be compared instead, or "".
	Reconcile string
}

// historyGap says why the log of a time cannot name the documents that changed.
type historyGap string

func (g historyGap) Error() string { return string(g) }

// asGap makes a lookup that can never succeed a reason to compare everything.
func asGap(err error) error {
	if is[*RowError](err) {
		return historyGap("a lookup failed: " + err.Error())
	}
	return err
}

func (s Span) widened(w watermark.Windows) Span {
	return Span{From: s.From.Add(-w.Overlap), To: s.To.Add(w.Overlap)}
}

// replay writes today's state of all that changed in a span of time.
func (w *worker) replay(ctx context.Context) error {
	w.begin(0)
	if !w.progress.Reconciling {
		err := w.replayKeys(ctx)
		gap, isGap := errors.AsType[historyGap](err)
		if err != nil && !isGap {
			return err
		}
		if isGap {
			w.Log.Warn("the replay compares everything", "job", w.job.ID, "cause", gap)
			w.change(func(job *Job) { job.Outcome = "reconciled the whole index, because " + string(gap) })
			w.progress = JobProgress{Reconciling: true}
		}
	}
	if w.progress.Reconciling {
		if err := w.reconcile(ctx); err != nil {
			return err
		}
	}
	return w.finish(ctx)
}

func (w *worker) replayKeys(ctx context.Context) error {
	plan, cursor := w.target.plan, &w.progress.Cursor
	err := w.waiting("for earlier changes to land", func() error {
		if err := w.catchUp(ctx, true); err != nil {
			return err
		}
		return w.land(ctx, []string{w.target.index})
	})
	if err != nil {
		return err
	}
	// The log goes first: if it has a gap, the reconcile makes the scan needless.
	if cursor.Phase == "" {
		var stopped error
		err := Retry(ctx, w.Log, "read the changes of that time", func() error {
			err := w.source.History(ctx, plan, *w.job.Span, w.progress.History, func(changes Changes) error {
				stopped = w.replayChanges(ctx, changes)
				return stopped
			})
			if stopped != nil {
				return nil
			}
			return err
		})
		if err = errors.Join(err, stopped); err != nil {
			return err
		}
	}
	if !plan.ScansByTime() {
		return nil
	}
	if cursor.Phase == "" {
		window, err := retryValue(ctx, w.Log, "read MySQL's clock", func() (watermark.Cursor, error) {
			return plan.Window(ctx, w.job.Span.widened(w.Windows))
		})
		if err != nil {
			return err
		}
		*cursor = window
	}
	return w.scanPhase(ctx)
}

func (w *worker) replayChanges(ctx context.Context, changes Changes) error {
	for _, stale := range changes.Stale {
		if stale.Doubt != "" {
			return historyGap(stale.Doubt)
		}
		for ids := range slices.Chunk(stale.IDs, w.PageSize) {
			if err := w.submitPaced(ctx, ids); err != nil {
				return err
			}
		}
		for _, lookup := range splitLookups(stale.Lookups) {
			if err := w.fanOut(ctx, lookup, &watermark.Cursor{}); err != nil {
				return asGap(err)
			}
		}
		for _, holders := range stale.Holders {
			err := w.submitListed(ctx, Filter{Holders: &holders}, &ListCursor{})
			if errors.Is(err, ErrNotSearchable) {
				return historyGap("a foreign key cascaded, and " + err.Error())
			} else if err != nil {
				return err
			}
		}
	}
	w.progress.History = changes.Position
	return w.submit(ctx, nil)
}

// splitLookups cuts lookups to the size of one query.
func splitLookups(lookups []Lookup) (parts []Lookup) {
	for _, lookup := range lookups {
		for values := range slices.Chunk(lookup.Values, maxLookupValues) {
			parts = append(parts, Lookup{Step: lookup.Step, Columns: lookup.Columns, Values: values})
		}
	}
	return parts
}

// CountReplay counts what a replay would write, and writes nothing.
func (n *Node) CountReplay(ctx context.Context, alias string, span Span) (count ReplayCount, err error) {
	o := n.options
	err = n.withLive(ctx, alias, func(source Source, t *target, _ State) error {
		err := source.History(ctx, t.plan, span, Position{}, func(changes Changes) error {
			for _, stale := range changes.Stale {
				touched, err := countTouched(ctx, o, t, stale)
				if count.FromLog += touched; err != nil {
					return err
				}
			}
			return nil
		})
		if gap, isGap := errors.AsType[historyGap](err); isGap {
			count.Reconcile, err = string(gap), nil
		}
		if err != nil || !t.plan.ScansByTime() {
			return err
		}
		cursor, err := t.plan.Window(ctx, span.widened(o.Windows))
		for more := err == nil; more; {
			var ids []string
			ids, more, err = scanPage(ctx, o, t.plan, &cursor)
			count.FromTable += int64(len(ids))
		}
		return err
	})
	return count, err
}

func countTouched(ctx context.Context, o *Options, t *target, stale Stale) (int64, error) {
	if stale.Doubt != "" {
		return 0, historyGap(stale.Doubt)
	}
	touched := len(stale.IDs)
	for _, lookup := range splitLookups(stale.Lookups) {
		err := eachTouched(ctx, o, t.plan, lookup, &watermark.Cursor{}, func(ids []string) error {
			touched += len(ids)
			return nil
		})
		if err != nil {
			return 0, asGap(err)
		}
	}
	for _, holders := range stale.Holders {
		for cursor := (&ListCursor{}); !cursor.Done; {
			ids, err := listPage(ctx, o, t.index, Filter{Holders: &holders}, cursor)
			if errors.Is(err, ErrNotSearchable) {
				return 0, historyGap("a foreign key cascaded, and " + err.Error())
			} else if err != nil {
				return 0, err
			}
			touched += len(ids)
		}
	}
	return int64(touched), nil
}
