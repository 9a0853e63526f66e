package job

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

// worker runs one job: it paces the job, hands its pages to the lanes, and
// stores its progress as they are acknowledged.
type worker struct {
	env    *Env
	job    model.Job
	target *target.Target
	// progress is what has been read, which is ahead of what is stored.
	progress model.JobProgress
	// scanned is the plan whose rows are the job's total, if any, and recounted when they were last estimated.
	scanned   model.Plan
	recounted time.Time
	// origin is set by a job that stands for one table's changes, and need not write what they leave as it was.
	origin model.Origin
	// wakeScheduler tells the scheduler that jobs behind this one may be able to start.
	wakeScheduler func()

	// sharedRate limits all jobs and ownRate this one. Either may be nil.
	sharedRate, ownRate *rate.Limiter
	loadChecked         time.Time

	maxPages int64
	pages    *semaphore.Weighted // in flight
	mu       sync.Mutex
	ledger   watermark.Ledger[model.JobProgress]
}

func newWorker(env *Env, job model.Job, sharedRate *rate.Limiter, wakeScheduler func()) *worker {
	maxPages := int64(env.Lanes.PagesInFlight())
	return &worker{
		env: env, job: job, target: env.Targets.Find(job.Generation), progress: job.JobProgress, wakeScheduler: wakeScheduler,
		sharedRate: sharedRate, maxPages: maxPages, pages: semaphore.NewWeighted(maxPages),
	}
}

// begin closes the job to further triggers, and takes up those that joined it.
func (w *worker) begin(total int64) {
	w.env.Lease.With(func(s *state.State) {
		if begun, open := s.BeginJob(w.job.ID, total); open {
			w.job = begun
		}
	})
}

// submit queues ids. Once they and all before them are acknowledged, the
// present progress is stored.
func (w *worker) submit(ctx context.Context, ids []string) error {
	return w.queue(ctx, ids, Traits(w.job.Kind).Fills)
}

func (w *worker) queue(ctx context.Context, ids []string, filling bool) error {
	done, err := w.openPage(ctx, len(ids))
	if err == nil {
		w.env.Lanes.AddPage(w.target, model.Page{IDs: ids, Origin: w.origin}, filling, done)
	}
	return err
}

// openPage waits for room for a page of so many ids. The page must be given to the lanes with done.
func (w *worker) openPage(ctx context.Context, ids int) (done func(), _ error) {
	w.keepTotal(ctx)
	if err := w.pages.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	w.mu.Lock()
	ticket := w.ledger.Add(w.progress)
	w.mu.Unlock()
	if ids > 0 {
		w.env.Counters.OfIndex(w.target.Index).PageSize.Store(int64(ids))
	}
	id := w.job.ID
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, progress := range w.ledger.Acknowledge(ticket) {
			w.env.Lease.With(func(s *state.State) { s.NoteProgress(id, progress) })
			w.pages.Release(1)
		}
	}, nil
}

// rewriter returns a function that paces, counts and submits a page of ids.
func (w *worker) rewriter(ctx context.Context) func(ids []string) error {
	return func(ids []string) error {
		if err := w.pace(ctx, len(ids)); err != nil {
			return err
		}
		w.progress.Rows += int64(len(ids))
		return w.submit(ctx, ids)
	}
}

// scanPhase rewrites the rest of the cursor's phase. A page that fails is asked
// for again; only a short one ends the phase.
func (w *worker) scanPhase(ctx context.Context) error {
	for rewrite := w.rewriter(ctx); ; {
		page, more, err := w.target.ScanPage(ctx, &w.progress.Cursor)
		if err != nil {
			return err
		}
		if err := rewrite(page.IDs); err != nil || !more {
			return err
		}
	}
}

// drain returns once every submitted page is acknowledged.
func (w *worker) drain(ctx context.Context) error {
	err := w.pages.Acquire(ctx, w.maxPages)
	if err == nil {
		w.pages.Release(w.maxPages)
	}
	return err
}

// awaitEarlier returns once the index has, and reads of MySQL see, all that the feed had before the call.
func (w *worker) awaitEarlier(ctx context.Context) error {
	return w.waiting("for earlier changes to land", func() error {
		if err := w.env.Barrier.AwaitConfirmed(ctx); err != nil {
			return err
		}
		if err := w.env.Barrier.AwaitVisible(ctx); err != nil {
			return err
		}
		return w.env.Barrier.Flush(ctx, w.target.Index)
	})
}

// awaitSearchable returns once the job's work, and every earlier change, is searchable.
func (w *worker) awaitSearchable(ctx context.Context) error {
	if err := w.drain(ctx); err != nil {
		return err
	}
	if err := w.checkNoGaps(); err != nil {
		return err
	}
	return w.waiting("for its writes to become searchable", func() error { return w.env.Barrier.AwaitSearchable(ctx, w.target.Index) })
}

// awaitVectors is awaitSearchable with the vectors too.
func (w *worker) awaitVectors(ctx context.Context) error {
	if err := w.awaitSearchable(ctx); err != nil || len(w.target.Generation.Definition.Embeddings) == 0 {
		return err
	}
	if err := w.waiting("for its vectors", func() error { return w.env.Pending.Await(ctx, w.target.Index) }); err != nil {
		return err
	}
	return w.awaitSearchable(ctx) // that may have taken long
}

// waiting shows why the job does not advance while wait runs.
func (w *worker) waiting(why string, wait func() error) error {
	w.showWaiting(why)
	defer w.showWaiting("")
	return wait()
}

func (w *worker) showWaiting(why string) {
	w.env.Lease.With(func(s *state.State) { s.NoteWaiting(w.job.ID, why) })
}
