package job

import (
	"context"
	"errors"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// A fan-out starts once no other has joined it for fanOutQuiet, or after fanOutMaxDelay.
const (
	fanOutQuiet    = 400 * time.Millisecond
	fanOutMaxDelay = 3 * time.Second
)

// fanOut rewrites the many documents that use some changed rows.
type fanOut struct{}

func (fanOut) traits() state.Traits { return state.Traits{BlocksWait: true} }

func (f fanOut) run(ctx context.Context, w *worker) error {
	if err := w.waiting("for more changes to merge", func() error { return f.debounce(ctx, w) }); err != nil {
		return err
	}
	w.begin(0)
	w.origin = w.job.Lookup.Origin()
	rewrite := w.rewriter(ctx)
	err := w.target.EachTouched(ctx, *w.job.Lookup, &w.progress.Cursor, func(ids []string) error {
		if f.inDoubt(w) {
			return errRowsInDoubt
		}
		return rewrite(ids)
	})
	if errors.Is(err, errRowsInDoubt) {
		w.leaveToReconcile(err.Error())
		return nil
	}
	if model.IsError[*model.RowError](err) { // it would fail in every term
		w.leaveToReconcile("a lookup failed: " + err.Error())
		return nil
	}
	return err
}

var errRowsInDoubt = errors.New("every document is stale, and the tables may have changed in ways that the log does not show")

// inDoubt reports whether the job is to rewrite every document, while only a comparison may remove many.
func (fanOut) inDoubt(w *worker) (doubt bool) {
	if w.job.Lookup.EveryRoot {
		w.env.Lease.With(func(s *state.State) { doubt = s.RowsInDoubt(w.job.Generation) })
	}
	return doubt
}

// debounce lets a burst of changes become one pass over the documents.
func (fanOut) debounce(ctx context.Context, w *worker) error {
	for began := time.Now(); ; {
		job, _ := w.env.Lease.Snapshot().Job(w.job.ID)
		quiet := min(time.Since(job.Created), time.Since(job.Merged))
		delay := min(fanOutQuiet-quiet, fanOutMaxDelay-time.Since(began))
		if job.Started || delay <= 0 {
			return nil
		}
		if err := async.Sleep(ctx, delay); err != nil {
			return err
		}
	}
}
