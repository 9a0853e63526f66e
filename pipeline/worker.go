package pipeline

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidemark/tidemark/watermark"
)

// pagesInFlight keeps every lane busy while the next page is being scanned. In
// process, a lane joins the pages that wait for it into one bulk request, and the
// index takes large ones faster. With Kafka the sinks do that.
func (t *term) pagesInFlight() int {
	if t.publisher == nil {
		return 10
	}
	return 4
}

// worker runs one job: it paces the job, hands its pages to the lanes, and
// stores its progress as they are acknowledged.
type worker struct {
	*term
	job    Job
	target *target
	// progress is what has been read, which is ahead of what is stored.
	progress JobProgress
	// ownRate is a limit for this job alone, or nil.
	ownRate     *rate.Limiter
	loadChecked time.Time

	slots  chan struct{}
	mu     sync.Mutex
	ledger watermark.Ledger[JobProgress]
}

func newWorker(t *term, job Job) *worker {
	return &worker{term: t, job: job, target: t.target(job.Generation), progress: job.JobProgress, slots: make(chan struct{}, t.pagesInFlight())}
}

func newRateLimit(rowsPerSecond, pageSize int) *rate.Limiter {
	if rowsPerSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(rowsPerSecond), pageSize)
}

func (w *worker) change(change func(*Job)) {
	w.keeper.with(func(s *State) {
		if job := s.job(w.job.ID); job != nil && !job.ended() {
			change(job)
		}
	})
}

// begin closes the job to further triggers, and takes up those that joined it.
func (w *worker) begin(total int64) {
	w.change(func(job *Job) {
		job.Started, job.Total = true, total
		w.job = *job
	})
}

// submit queues ids. Once they and all before them are acknowledged, the
// present progress is stored.
func (w *worker) submit(ctx context.Context, ids []string) error {
	select {
	case w.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	w.mu.Lock()
	ticket := w.ledger.Add(w.progress)
	w.mu.Unlock()
	r := newReceipt(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, progress := range w.ledger.Acknowledge(ticket) {
			w.change(func(job *Job) { job.JobProgress = progress })
			<-w.slots
		}
	})
	if len(ids) > 0 {
		w.node.counters.of(w.target.index).pageSize.Store(int64(len(ids)))
	}
	w.lanes.addPage(w.target, ids, w.job.fills(), r)
	r.release()
	return nil
}

// drain returns once every submitted page is acknowledged.
func (w *worker) drain(ctx context.Context) error {
	held := 0
	defer func() {
		for range held {
			<-w.slots
		}
	}()
	for ; held < cap(w.slots); held++ {
		select {
		case w.slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// finish returns once the job's work is searchable.
func (w *worker) finish(ctx context.Context) error {
	if err := w.drain(ctx); err != nil {
		return err
	}
	return w.waiting("for its writes to become searchable", func() error { return w.barrier(ctx, w.target.index) })
}

// waiting shows why the job does not advance while wait runs.
func (w *worker) waiting(why string, wait func() error) error {
	w.change(func(job *Job) { job.Waiting = why })
	defer w.change(func(job *Job) { job.Waiting = "" })
	return wait()
}

// pace is called for each page, and holds the job back while it should yield.
func (w *worker) pace(ctx context.Context, rows int) error {
	for _, limit := range []*rate.Limiter{w.jobRate, w.ownRate} {
		for left := rows; limit != nil && left > 0; left -= limit.Burst() {
			why := fmt.Sprintf("held to %.0f rows a second", float64(limit.Limit()))
			if err := w.waiting(why, func() error { return limit.WaitN(ctx, min(left, limit.Burst())) }); err != nil {
				return err
			}
		}
	}
	show := func(why string) { w.change(func(job *Job) { job.Waiting = why }) }
	if time.Since(w.loadChecked) > time.Second {
		if err := yieldWhileBusy(ctx, w.Options, w.source, show); err != nil {
			return err
		}
		w.loadChecked = time.Now()
	}
	if w.publisher == nil {
		return nil
	}
	return yield(ctx, w.Options, 20*time.Millisecond, w.sinksLag, show)
}

func (w *worker) sinksLag(ctx context.Context) (string, error) {
	// A long queue fills the sinks' requests, but live changes wait behind it.
	limit := int64(w.MaxJobBacklog)
	if last := w.lanes.lastLive.Load(); last != nil && time.Since(*last) < 10*time.Second {
		limit /= 3
	}
	// With no sink at work there is no live change to keep the way clear for.
	backlog, err := w.publisher.Backlog(ctx)
	if err == nil && (backlog.Attended || w.localSink) && backlog.Events > limit {
		return fmt.Sprintf("the sinks lag by %d events", backlog.Events), nil
	}
	return "", err
}

func yieldWhileBusy(ctx context.Context, o *Options, source Source, show func(why string)) error {
	return yield(ctx, o, 500*time.Millisecond, source.Busy, show)
}

// yield asks at intervals until there is no reason to wait, and shows each answer.
func yield(ctx context.Context, o *Options, interval time.Duration, reason func(context.Context) (string, error), show func(why string)) error {
	for {
		why, err := retryValue(ctx, o.Log, "measure the load", func() (string, error) { return reason(ctx) })
		if show(why); err != nil || why == "" {
			return err
		}
		if err := sleep(ctx, interval); err != nil {
			return err
		}
	}
}
