package job

import (
	"context"
	"errors"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

// replay writes today's state of all that changed in a span of time.
type replay struct{}

func (replay) traits() state.Traits { return state.Traits{Removes: true} }

func (replay) accept(_ context.Context, env *Env, request model.Request) (string, error) {
	if request.Span == nil {
		return "", model.Misconfigured("", "a replay needs a range of time")
	}
	return env.start((*state.State).StartOnLive, request)
}

func (r replay) run(ctx context.Context, w *worker) error {
	w.begin(0)
	if err := w.orReconcile(ctx, func() error { return r.byKeys(ctx, w) }); err != nil {
		return err
	}
	return w.awaitSearchable(ctx)
}

func (replay) byKeys(ctx context.Context, w *worker) error {
	plan, cursor := w.target.Plan, &w.progress.Cursor
	if err := w.awaitEarlier(ctx); err != nil {
		return err
	}
	// The log goes first: if it has a gap, the reconcile makes the scan needless.
	if cursor.Phase == "" {
		rewrite := func(stale model.Stale) error { return w.target.EachStale(ctx, stale, w.rewriter(ctx)) }
		if err := w.eachLogged(ctx, *w.job.Span, rewrite); err != nil {
			return err
		}
	}
	if !plan.ScansByTime() {
		return nil
	}
	if cursor.Phase == "" {
		window, err := retry.Value(ctx, w.env.Log, "read MySQL's clock", func() (watermark.Cursor, error) {
			return plan.Window(ctx, WithOverlap(*w.job.Span, w.env.Tuning.Windows))
		})
		if err != nil {
			return err
		}
		*cursor = window
	}
	return w.scanPhase(ctx)
}

// WithOverlap returns the updated_at times that a replay of span scans.
func WithOverlap(span model.Span, windows watermark.Windows) model.Span {
	return model.Span{From: span.From.Add(-windows.Overlap), To: span.To.Add(windows.Overlap)}
}

// eachLogged visits what the logged changes of span touch, from the job's position in the log.
func (w *worker) eachLogged(ctx context.Context, span model.Span, visit func(model.Stale) error) error {
	pass := func(changes model.Changes) error {
		for _, stale := range changes.Stale {
			if err := visit(stale); err != nil {
				return err
			}
		}
		w.progress.History = changes.Position
		return w.submit(ctx, nil)
	}
	w.progress.History = w.progress.History.MovedTo(w.env.Lease.Snapshot().Checkpoint())
	// Only the log's own errors are worth another try.
	var stopped error
	err := retry.Do(ctx, w.env.Log, "read the changes of that time", func() error {
		err := w.env.Source.History(ctx, w.target.Plan, span, w.progress.History, func(changes model.Changes) error {
			stopped = pass(changes)
			return stopped
		})
		if stopped != nil {
			return nil
		}
		return err
	})
	return errors.Join(err, stopped)
}
