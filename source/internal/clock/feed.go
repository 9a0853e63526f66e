package clock

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Each follower costs a query at each tick, so ticks are spaced to keep to this many.
const followersPerSecond = 50

// Follower is a plan, as far as the clock is concerned.
type Follower interface {
	// Crossed returns the lookups of the rows whose comparisons with the clock may have changed in a span.
	Crossed(from, to time.Time) []model.Lookup
	// TickInterval is how often those can be made without a burden to MySQL. Zero means that there are none.
	TickInterval() time.Duration
}

// Feed adds the ticks of MySQL's clock to another feed.
type Feed struct {
	model.Feed
	server    *conn.Server
	followers []Follower
	interval  time.Duration
	log       *slog.Logger
	ready     chan struct{}

	// ticking admits one reading of the clock, so that ticks keep their order.
	ticking sync.Mutex
	mu      sync.Mutex
	// taken is the last tick that was handed on, and latest the last that was read.
	taken, latest time.Time
}

// Follow returns inner itself unless some follower, one for each of its plans, needs ticks.
func Follow(ctx context.Context, inner model.Feed, server *conn.Server, from time.Time, followers []Follower, log *slog.Logger) (model.Feed, error) {
	f := &Feed{Feed: inner, server: server, followers: followers, log: log, ready: make(chan struct{}, 1), taken: from, latest: from}
	ticking := 0
	for _, follower := range followers {
		if own := follower.TickInterval(); own > 0 {
			ticking++
			f.interval = max(f.interval, own, time.Duration(ticking/followersPerSecond)*time.Second)
		}
	}
	if f.interval == 0 {
		return inner, nil
	}
	_, err := f.tick(ctx)
	if from.IsZero() {
		f.taken = f.latest
	}
	return f, err
}

// Run implements model.Feed.
func (f *Feed) Run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return f.Feed.Run(ctx) })
	tasks.Go(func() error {
		for async.Await(ctx, f.Feed.Ready()) == nil {
			async.Notify(f.ready)
		}
		return nil
	})
	tasks.Go(func() error {
		for {
			now, err := retry.Value(ctx, f.log, "read MySQL's clock", func() (time.Time, error) { return f.tick(ctx) })
			if err != nil {
				return err
			}
			// NOW() moves when a second begins.
			if async.Sleep(ctx, now.Truncate(time.Second).Add(f.interval).Sub(now)) != nil {
				return nil
			}
		}
	})
	return tasks.Wait()
}

func (f *Feed) tick(ctx context.Context) (time.Time, error) {
	f.ticking.Lock()
	defer f.ticking.Unlock()
	now, err := f.server.Now(ctx)
	if err == nil {
		f.mu.Lock()
		f.latest = now
		f.mu.Unlock()
		async.Notify(f.ready)
	}
	return now, err
}

// Ready implements model.Feed.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take implements model.Feed.
func (f *Feed) Take() model.Changes {
	changes := f.Feed.Take()
	f.mu.Lock()
	from, to := f.taken, f.latest
	f.taken = to
	f.mu.Unlock()
	changes.Position.Tick = to
	if from.Equal(to) {
		return changes
	}
	if changes.Stale == nil {
		changes.Stale = make([]model.Stale, len(f.followers))
	}
	for i, follower := range f.followers {
		changes.Stale[i].Lookups = append(changes.Stale[i].Lookups, follower.Crossed(from, to)...)
	}
	return changes
}

// CatchUp implements model.Feed.
func (f *Feed) CatchUp(ctx context.Context, hurried bool) error {
	if hurried {
		if _, err := f.tick(ctx); err != nil {
			return err
		}
	}
	return f.Feed.CatchUp(ctx, hurried)
}
