package job

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// NewRateLimit returns nil, for no limit, unless rowsPerSecond is above zero.
func NewRateLimit(rowsPerSecond, pageSize int) *rate.Limiter {
	if rowsPerSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(rowsPerSecond), pageSize)
}

// pace is called for each page, and holds the job back while it should yield.
func (w *worker) pace(ctx context.Context, rows int) error { return w.paceAt(ctx, rows, w.ownRate) }

// paceUnresumable is pace for a pass that has no stored cursor. At the audit's rate,
// a short-lived leader would begin it each time and never finish.
func (w *worker) paceUnresumable(ctx context.Context, rows int) error {
	if w.env.ShortLived {
		return w.paceAt(ctx, rows, nil)
	}
	return w.pace(ctx, rows)
}

func (w *worker) paceAt(ctx context.Context, rows int, ownRate *rate.Limiter) error {
	if w.isAudit() {
		if err := w.giveWay(ctx); err != nil {
			return err
		}
	}
	for _, limit := range []*rate.Limiter{w.sharedRate, ownRate} {
		for left := rows; limit != nil && left > 0; left -= limit.Burst() {
			why := "held to " + plural.Of(int(limit.Limit()), "row") + " a second"
			if err := w.waiting(why, func() error { return limit.WaitN(ctx, min(left, limit.Burst())) }); err != nil {
				return err
			}
		}
	}
	if time.Since(w.loadChecked) > time.Second {
		if err := YieldWhileBusy(ctx, w.env.Source, w.env.Log, w.showBusy); err != nil {
			return err
		}
		w.loadChecked = time.Now()
	}
	if err := yield(ctx, w.env.Log, 20*time.Millisecond, w.backpressure, w.showWaiting); err != nil {
		return err
	}
	return w.keepFewPages(ctx)
}

// keepFewPages is for a job whose batches must wait for their turns. A pause, a stop and the heartbeat wait for the pages in flight.
func (w *worker) keepFewPages(ctx context.Context) error {
	pacer := w.env.Lanes.Pacer
	if !pacer.HasUsers() {
		return nil
	}
	if pacer.HeldBack() {
		w.showWaiting("held back for live changes and searches")
	}
	free := w.maxPages - max(2, w.maxPages/4)
	err := w.pages.Acquire(ctx, free)
	if err == nil {
		w.pages.Release(free)
	}
	return err
}

func runPacer(ctx context.Context, env *Env) error {
	return env.Lanes.Pacer.Run(ctx, env.Cluster, func() (served []string) {
		env.Lease.With(func(s *state.State) { served = s.Served() })
		return served
	}, env.Log)
}

func (w *worker) backpressure(ctx context.Context) (string, error) {
	backlog, err := w.env.Lanes.Outlet().Backlog(ctx)
	if backlog > int64(w.env.Tuning.MaxJobBacklog) {
		return "the sinks lag by " + plural.Of(backlog, "event"), nil
	}
	return "", err
}

// YieldWhileBusy returns once MySQL has room for background work, and shows why it waits.
func YieldWhileBusy(ctx context.Context, source model.Source, log *slog.Logger, show func(why string)) error {
	return yield(ctx, log, 500*time.Millisecond, source.Busy, show)
}

// yield asks at intervals until there is no reason to wait, and shows each answer.
func yield(ctx context.Context, log *slog.Logger, interval time.Duration, reason func(context.Context) (string, error), show func(why string)) error {
	for {
		why, err := retry.Value(ctx, log, "measure the load", func() (string, error) { return reason(ctx) })
		show(why)
		if err != nil || why == "" {
			return err
		}
		if err := async.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}
