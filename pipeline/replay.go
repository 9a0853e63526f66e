package pipeline

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/target"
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

// CountReplay counts what a replay would write, and writes nothing.
func (n *Node) CountReplay(ctx context.Context, alias string, span model.Span) (count ReplayCount, err error) {
	countLogged := func(ids []string) error {
		count.FromLog += int64(len(ids))
		return nil
	}
	err = n.withLive(ctx, alias, func(source model.Source, t *target.Target, _ model.Lease) error {
		err := source.History(ctx, t.Plan, span, model.Position{}, func(changes model.Changes) error {
			for _, stale := range changes.Stale {
				if err := t.EachStale(ctx, stale, countLogged); err != nil {
					return err
				}
			}
			return nil
		})
		if cause, untraceable := errors.AsType[target.Untraceable](err); untraceable {
			count.Reconcile, err = string(cause), nil
		}
		if err != nil || !t.Plan.ScansByTime() {
			return err
		}
		cursor, err := t.Plan.Window(ctx, job.WithOverlap(span, n.options.Windows))
		for more := err == nil; more; {
			var page model.Page
			page, more, err = t.ScanPage(ctx, &cursor)
			count.FromTable += int64(len(page.IDs))
		}
		return err
	})
	return count, err
}
