// Package poll finds changes by their updated_at, for a user who may only
// select. It cannot see a deleted row, or a row whose time stays the same.
package poll

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/watch"
	"github.com/tidemark/tidemark/watermark"
)

// With this many keys untaken, a round waits.
const maxPending = 20_000

// Pace is how often and how far back to look.
type Pace struct {
	Interval time.Duration
	Windows  watermark.Windows
	PageSize int
}

// Feed implements model.Feed.
type Feed struct {
	Pace
	setting plan.Setting
	replica replication.Reporter
	log     *slog.Logger
	plans   int
	polls   []*table
	// signature changes when a stored place in polls would mean another.
	signature           string
	ready, taken, hurry chan struct{}

	mu        sync.Mutex
	stale     watch.StaleSet
	tally     watch.Tally
	position  model.PollPosition
	gtids     string
	gtidsRead time.Time
	waiters   []*waiter
}

type table struct {
	*watch.Poll
	plan int
	seen seen
	size conn.Size
}

// waiter wants the changes made before a time on the database's clock.
type waiter struct {
	before  time.Time
	hurried bool
	// admitted is set once a round has begun after the waiter came.
	admitted bool
	done     chan struct{}
}

// Follow prepares to poll on from a position.
func Follow(ctx context.Context, setting plan.Setting, replica replication.Reporter, pace Pace, log *slog.Logger, from model.Position, plans []*plan.Plan) (*Feed, error) {
	f := &Feed{
		Pace: pace, setting: setting, replica: replica, log: log, plans: len(plans),
		ready: make(chan struct{}, 1), taken: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
	}
	names := sha256.New()
	for i, p := range plans {
		for _, poll := range p.Polls(p.Shape()) {
			f.polls = append(f.polls, &table{Poll: poll, plan: i, seen: seen{rows: map[uint64]state{}}})
			fmt.Fprintln(names, poll.Name)
		}
	}
	f.signature = fmt.Sprintf("%x", names.Sum(nil)[:8])
	if err := f.noteGTIDs(ctx); err != nil {
		return nil, err
	}
	if from.Poll != nil && from.Server == setting.Server.Identity {
		f.position = *from.Poll
		return f, nil
	}
	clock, err := f.readClock(ctx)
	if err != nil {
		return nil, err
	}
	f.position.Polled = pace.Windows.FirstPoll(clock, time.Now())
	for i := 0; from.Server != "" && i < len(plans); i++ {
		f.stale.RequestReconcile(i, "the server has changed, or was not being polled")
		async.Notify(f.ready)
	}
	return f, nil
}

// Run implements model.Feed.
func (f *Feed) Run(ctx context.Context) error {
	if begun := f.position.Round; begun != nil {
		at := place{}
		if begun.Signature == f.signature {
			at = place{begun.Table, begun.After}
		}
		if err := f.finish(ctx, begun.Round, at, false); err != nil {
			return err
		}
	}
	for {
		if err := f.round(ctx); err != nil {
			return err
		}
		if err := f.noteGTIDs(ctx); err != nil {
			return err
		}
		if err := async.SleepUnless(ctx, f.Interval, f.hurry); err != nil {
			return err
		}
	}
}

// noteGTIDs keeps the position's GTIDs recent, so that an old copy of the server does not pass for its replica.
func (f *Feed) noteGTIDs(ctx context.Context) error {
	if time.Since(f.gtidsRead) < time.Minute {
		return nil
	}
	executed, err := retry.Value(ctx, f.log, "read the server's GTIDs", func() (*binlog.GTIDSet, error) { return binlog.Executed(ctx, f.setting.Server) })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.gtidsRead = time.Now()
	if executed != nil {
		f.gtids = executed.String()
	}
	return err
}

// admit reports whether anyone is in a hurry.
func (f *Feed) admit() (hurried bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-f.hurry:
	default:
	}
	for _, w := range f.waiters {
		w.admitted, hurried = true, hurried || w.hurried
	}
	return hurried
}

// release answers the waiters whom a finished round has covered.
func (f *Feed) release(round watermark.Round, hurried bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiters = slices.DeleteFunc(f.waiters, func(w *waiter) bool {
		covered := w.admitted && (hurried || round.To.After(w.before))
		if covered {
			close(w.done)
		}
		return covered
	})
}

// Ready implements model.Feed.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take implements model.Feed. There is no fence: a poll sees only what is visible.
func (f *Feed) Take() model.Changes {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer async.Notify(f.taken)
	position := f.position
	position.GTIDs = f.gtids
	changes := model.Changes{Stale: f.stale.Take(f.plans), Position: model.Position{Server: f.setting.Server.Identity, Poll: &position}}
	f.tally.MoveTo(&changes, f.plans)
	return changes
}

// CatchUp implements model.Feed.
func (f *Feed) CatchUp(ctx context.Context, hurried bool) error {
	now, err := f.setting.Server.Now(ctx)
	if err != nil {
		return err
	}
	w := &waiter{before: now, hurried: hurried, done: make(chan struct{})}
	f.mu.Lock()
	f.waiters = append(f.waiters, w)
	if hurried {
		async.Notify(f.hurry)
	}
	f.mu.Unlock()
	err = async.Await(ctx, w.done)
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.waiters = slices.DeleteFunc(f.waiters, func(other *waiter) bool { return other == w })
	}
	return err
}

// Settle implements model.Feed. No log runs ahead of the tables.
func (f *Feed) Settle(context.Context) error { return nil }
