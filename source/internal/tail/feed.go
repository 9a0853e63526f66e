package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// With this many keys untaken, the log waits.
	maxPending = 20_000
	// A transaction's keys are offered before its end once there are this many.
	offerAt = 2000
	// While the log moves, a batch is offered this often even if nothing is stale.
	// That moves the checkpoint, and tells a long backlog from a stall.
	offerEvery = 500 * time.Millisecond
)

// Feed implements model.Feed.
type Feed struct {
	*Tail
	ready, taken chan struct{}

	mu      sync.Mutex
	reader  *reader
	waiters []waiter
	// offered is when progress alone was last signalled.
	offered time.Time
	// lost replaces the reader's position once the log has become unreadable.
	lost *model.Position
	// checked is the reader's count of definitions when the rest of the catalog was last found right.
	checked int
	// replicated is MariaDB's gtid_slave_pos when it was last accounted for.
	replicated string
	proof      proof

	statusChecks statusChecks
}

type waiter struct {
	at      watermark.Coordinates
	reached chan struct{}
}

// Follow prepares to read on from a position. loadedAfter is where the log ended before the
// catalog was loaded, or zero. The position must not be later than that.
func (t *Tail) Follow(ctx context.Context, from model.Position, loadedAfter watermark.Coordinates, plans []*plan.Plan) (*Feed, error) {
	resumed, statuses, replicated := from.Server != "", from.Statuses, from.Replicated
	if from.Server != t.server.Identity {
		statuses = nil
	}
	from, gap, err := t.resume(ctx, from)
	if err != nil {
		return nil, err
	}
	r, err := t.newReader(plans, from)
	if err != nil {
		return nil, err
	}
	if err := t.refuseOmissions(ctx, r.tables); err != nil {
		return nil, err
	}
	if err := r.startStatuses(ctx, statuses); err != nil {
		return nil, err
	}
	if r.planned, _, err = t.binlog.Head(ctx); err != nil {
		return nil, err
	}
	r.loadedAfter = loadedAfter
	// A reader that starts at the present will not meet the DDL that ran while the catalog was being loaded.
	if !resumed || gap != "" || loadedAfter.File == "" {
		r.loadedAfter = r.planned
		if err := t.catalog.Check(ctx); err != nil {
			return nil, err
		}
	}
	f := &Feed{Tail: t, reader: r, ready: make(chan struct{}, 1), taken: make(chan struct{}, 1)}
	f.statusChecks.turn = make(chan struct{}, 1)
	if gap != "" {
		r.reconcileAll(gap)
		async.Notify(f.ready)
	}
	if err := f.noteReplicated(ctx, resumed, replicated); err != nil {
		return nil, err
	}
	return f, nil
}

// Run implements model.Feed.
func (f *Feed) Run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return f.readLog(ctx) })
	tasks.Go(func() error { return f.watchStatuses(ctx) })
	return tasks.Wait()
}

func (f *Feed) readLog(ctx context.Context) error {
	f.mu.Lock()
	start := f.reader.start()
	f.mu.Unlock()
	err := binlog.Stream(ctx, f.server, start, func(e *binlog.Event) error {
		full, err := f.handle(ctx, e)
		for ; full && err == nil; full = f.full() {
			err = async.Await(ctx, f.taken)
		}
		return err
	})
	if !errors.Is(err, binlog.ErrUnreadable) {
		return err
	}
	now, presentErr := f.present(ctx)
	if presentErr != nil {
		return presentErr
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lost, f.reader.xa = &now, nil
	f.reader.reconcileAll(err.Error())
	return fmt.Errorf("%w: %w", model.ErrReplan, err)
}

func (f *Feed) handle(ctx context.Context, e *binlog.Event) (full bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.reader
	// Heartbeats repeat a position, and so do the rows of a compressed transaction.
	moved := e.At != r.at || e.Kind == binlog.RowChanges
	err = r.handle(ctx, e)
	if moved && time.Since(f.offered) >= offerEvery {
		f.offered = time.Now()
		async.Notify(f.ready)
	}
	if !r.stale.Empty() && (!r.inside || r.stale.Size() >= offerAt) {
		async.Notify(f.ready)
	}
	if !r.inside && len(f.waiters) > 0 {
		f.wake()
	}
	return r.stale.Size() >= maxPending, err
}

func (f *Feed) full() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.reader.stale.Size() >= maxPending
}

func (f *Feed) wake() {
	f.waiters = slices.DeleteFunc(f.waiters, func(w waiter) bool {
		if f.reader.reached.Before(w.at) {
			return false
		}
		close(w.reached)
		return true
	})
}

// Ready implements model.Feed.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take implements model.Feed.
func (f *Feed) Take() model.Changes {
	stale, tally, changes := f.cut()
	changes = f.reader.sift(stale, changes)
	// Changes that alter no document need not be visible.
	if !slices.ContainsFunc(changes.Stale, namesDocuments) {
		changes.Fence = nil
	}
	tally.MoveTo(&changes, f.reader.plans)
	return changes
}

func namesDocuments(stale model.Stale) bool {
	return len(stale.IDs)+len(stale.Lookups)+len(stale.KeySearch) > 0 || stale.ReconcileReason != ""
}

// cut is the part of Take that holds up the log.
func (f *Feed) cut() (watch.StaleSet, watch.Tally, model.Changes) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer async.Notify(f.taken)
	stale, changes := f.reader.cut()
	if f.lost != nil {
		changes.Position = *f.lost
	}
	changes.Position.Replicated = f.replicated
	changes.Position.Statuses = f.reader.statuses.Stored()
	if !stale.Empty() && f.lost == nil {
		changes.Fence = f.fence()
	}
	tally := f.reader.tally
	f.reader.tally = watch.Tally{}
	return stale, tally, changes
}

// CatchUp implements model.Feed.
func (f *Feed) CatchUp(ctx context.Context, hurried bool) error {
	if err := f.checkReplicated(ctx); err != nil {
		return err
	}
	if err := f.reachEnd(ctx); err != nil {
		return err
	}
	if hurried {
		if _, err := f.checkStatuses(ctx, hurried); err != nil {
			return err
		}
	}
	return f.checkUnfollowed(ctx)
}

// checkUnfollowed keeps a barrier from passing over a new shard, or one that can now be read.
func (f *Feed) checkUnfollowed(ctx context.Context) error {
	f.mu.Lock()
	seen, fence := f.reader.definitions, func(context.Context) error { return nil }
	due := seen > f.checked
	if due {
		fence = f.fence()
	}
	f.mu.Unlock()
	if !due {
		return nil
	}
	if check := f.catalog.Unfollowed(func(name schema.Name) bool { return f.reader.tables[name] != nil }); check != nil {
		if err := fence(ctx); err != nil {
			return err
		}
		if err := check(ctx); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.checked = max(f.checked, seen)
	return nil
}

func (f *Feed) reachEnd(ctx context.Context) error {
	f.mu.Lock()
	reached := f.reader.reached
	f.mu.Unlock()
	head, executed, err := f.binlog.Head(ctx)
	if errors.Is(err, binlog.ErrNoLog) || err == nil && head.Before(reached) {
		return fmt.Errorf("%w: the binlog was reset or turned off", model.ErrReplan)
	} else if err != nil {
		return err
	}
	if f.usesGTIDs && f.OnExecuted != nil {
		f.OnExecuted(executed)
	}
	w := waiter{at: head, reached: make(chan struct{})}
	f.mu.Lock()
	f.waiters = append(f.waiters, w)
	f.wake()
	f.mu.Unlock()
	err = async.Await(ctx, w.reached)
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.waiters = slices.DeleteFunc(f.waiters, func(other waiter) bool { return other == w })
	}
	return err
}

// Settle implements model.Feed.
func (f *Feed) Settle(ctx context.Context) error {
	if err := f.reachEnd(ctx); err != nil {
		return err
	}
	f.mu.Lock()
	fence := f.fence()
	f.mu.Unlock()
	return fence(ctx)
}
