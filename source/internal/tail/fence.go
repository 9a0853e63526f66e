package tail

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// A transaction's events are sent before its rows are visible. A fence waits
// out that gap; a read without one may return the old row, and lose the change.
// No fence takes a lock, so none can hold up or deadlock the application.

// slowFence is how long a fence waits before it says so in the log.
const slowFence = 10 * time.Second

type wait func(context.Context) error

// fence returns a wait for all that has been read, and for all that was logged
// before the feed began. The caller holds f.mu.
func (f *Feed) fence() func(context.Context) error {
	r := f.reader
	var waits []wait
	switch {
	case f.server.MariaDB:
		waits = append(waits, f.snapshotFence())
	case f.usesGTIDs:
		waits = append(waits, f.gtidFence())
		if r.commits.sawAnonymous {
			waits = append(waits, f.anonymousFence())
		}
	default:
		waits = append(waits, f.anonymousFence())
		if f.mixesGTIDs || r.commits.sawGTID {
			waits = append(waits, f.awaitOwnedGTIDs)
		}
	}
	if len(r.commits.xa) > 0 && !f.hidesXA.Load() {
		waits = append(waits, f.xaFence(r.commits.lastXA))
	}
	return func(ctx context.Context) error {
		for _, wait := range waits {
			if err := wait(ctx); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f *Feed) gtidFence() wait {
	r := f.reader
	gtids := r.gtids
	if r.inside && !r.gtid.Anonymous() {
		gtids = gtids.With(r.gtid)
	}
	query := "SELECT /* tidemark:fence */ WAIT_FOR_EXECUTED_GTID_SET(" + conn.Text(gtids.String()) + ", 5) FROM DUAL WHERE " + f.server.Guard()
	return func(ctx context.Context) error {
		return f.poll(ctx, "its GTID is not in gtid_executed", func() (bool, error) {
			row, err := f.server.Row(ctx, query)
			return err == nil && row[0] == "0", err
		})
	}
}

// anonymousFence waits for transactions that have no GTID. The server counts each
// from before it is logged until it is visible. If commits are ordered, those are
// the last in the log: with n of them, any that n later ones follow is visible.
// So the fence passes under writers that never let the count fall to zero.
func (f *Feed) anonymousFence() wait {
	covered := f.reader.commits.counted
	if f.reader.inside {
		covered++
	}
	return func(ctx context.Context) error {
		return f.poll(ctx, "Ongoing_anonymous_transaction_count does not fall", func() (bool, error) {
			// They must be read before the server is asked, or they may be newer than its answer.
			later := f.commitsAfter(covered)
			ongoing, err := f.binlog.OngoingAnonymous(ctx)
			if err != nil || ongoing == 0 || ongoing > later {
				return err == nil && ongoing == 0, err
			}
			return f.binlog.OrdersCommits(ctx)
		})
	}
}

// commitsAfter returns how many commits were read after the nth.
func (f *Feed) commitsAfter(n uint64) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return max(f.reader.commits.counted, n) - n
}

// awaitOwnedGTIDs waits for the transactions with a GTID that are under way now.
// Unlike gtidFence it works in any gtid_mode, and covers what was never read.
func (f *Feed) awaitOwnedGTIDs(ctx context.Context) error {
	var waiting []string
	return f.poll(ctx, "its GTID is still in gtid_owned", func() (bool, error) {
		owned, err := f.binlog.OwnedGTIDs(ctx)
		if waiting != nil {
			owned = slices.DeleteFunc(owned, func(gtid string) bool { return !slices.Contains(waiting, gtid) })
		}
		waiting = owned
		return len(waiting) == 0, err
	})
}

// xaFence waits for the XA commits up to a number. MariaDB, and MySQL before
// 8.0.30, commit them in the engine only after the other fences have passed.
func (f *Feed) xaFence(last uint64) wait {
	return func(ctx context.Context) error {
		return f.poll(ctx, "XA RECOVER still lists it", func() (bool, error) {
			prepared, err := f.binlog.PreparedXA(ctx)
			if errors.Is(err, binlog.ErrXANeedless) {
				f.hidesXA.Store(true)
				return true, nil
			} else if err != nil {
				return false, err
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			commits, visible := &f.reader.commits, true
			commits.forgetXA(func(xid string, number uint64) bool { return number <= last && !prepared[xid] })
			for _, number := range commits.xa {
				visible = visible && number > last
			}
			return visible, nil
		})
	}
}

// poll asks until a commit is visible, at first very often. sign says what shows that it is not.
func (t *Tail) poll(ctx context.Context, sign string, visible func() (bool, error)) error {
	slow := time.AfterFunc(slowFence, func() { t.log.Warn("a commit is in the binlog but not yet visible; waiting", "because", sign) })
	defer slow.Stop()
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(200*time.Microsecond), backoff.WithMaxInterval(50*time.Millisecond), backoff.WithMaxElapsedTime(0))
	return backoff.Retry(func() error {
		switch passed, err := visible(); {
		case err != nil:
			return backoff.Permanent(err)
		case !passed:
			return errNotVisible
		}
		return nil
	}, backoff.WithContext(pauses, ctx))
}

var errNotVisible = errors.New("the commit is not visible yet")
