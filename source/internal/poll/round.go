package poll

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/scan"
	"github.com/tidemark/tidemark/source/internal/watch"
	"github.com/tidemark/tidemark/watermark"
)

// place is how far a round has got: all polls before one, and that one up to a row.
type place struct {
	table int
	after *watermark.Row
}

// sighting is a row as a page returned it.
type sighting struct {
	key, fingerprint uint64
	time             time.Time
	value            []byte
}

func (f *Feed) round(ctx context.Context) error {
	hurried := f.admit()
	clock, err := retry.Value(ctx, f.log, "read MySQL's clock", func() (watermark.Clock, error) {
		if err := f.setting.Catalog.Check(ctx); err != nil {
			return watermark.Clock{}, err
		}
		return f.readClock(ctx)
	})
	if err != nil {
		return err
	}
	round := f.Windows.NextRound(f.position.Polled, clock, time.Now(), hurried)
	if err := f.finish(ctx, round, place{}, hurried); err != nil {
		return err
	}
	f.release(round, hurried)
	return nil
}

// readClock counts what a replica has yet to apply as an open transaction: those
// rows too will appear with times that have passed.
func (f *Feed) readClock(ctx context.Context) (watermark.Clock, error) {
	clock, _, err := scan.ReadClock(ctx, f.setting.Server)
	if err != nil {
		return clock, err
	}
	channels, err := f.replica.Replication(ctx)
	complete := channels.CompleteTo(clock.Now, cmp.Or(f.position.Through, clock.Now))
	if complete.Before(cmp.Or(clock.OldestWriter, clock.Now)) {
		clock.OldestWriter = complete
	}
	return clock, err
}

// finish reads a round from a place to its end.
func (f *Feed) finish(ctx context.Context, round watermark.Round, from place, hurried bool) error {
	for i := from.table; i < len(f.polls); i++ {
		t := f.polls[i]
		cursor, err := retry.Value(ctx, f.log, "read MySQL's clock", func() (watermark.Cursor, error) { return t.Window(ctx, round.From, round.To) })
		if err != nil {
			return err
		}
		t.seen.forgetBefore(cursor.From)
		if i == from.table {
			cursor.After = from.after
		}
		if err := f.read(ctx, round, i, cursor, hurried); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.position = model.PollPosition{Polled: round.Next}
	return nil
}

// read pages through one poll's window.
//
// A row stamped with the present second can change, be read into a document, and
// change back, and then look as it did. So it is not remembered. To spare it a
// second write, a hurried round waits once for that second to end.
func (f *Feed) read(ctx context.Context, round watermark.Round, index int, cursor watermark.Cursor, mayWait bool) error {
	t, now := f.polls[index], round.Next.Clock
	for {
		var open time.Time
		var rows []sighting
		var last watermark.Row
		var limit int
		began := time.Now()
		err := retry.Do(ctx, f.log, "poll for changes", func() (err error) {
			defer func() { err = f.passLocked(t, began, err) }()
			if open, err = t.Open(ctx, now); err != nil {
				return err
			}
			for {
				limit = t.size.Of(f.PageSize)
				if rows, last, err = t.page(ctx, cursor, limit); !t.size.Shrink(limit, err) {
					return err
				}
			}
		})
		if err != nil {
			return err
		}
		if mayWait && len(rows) > 0 && rows[len(rows)-1].time.Equal(open) {
			mayWait = false
			if now, err = f.awaitNextSecond(ctx, now); err != nil {
				return err
			}
			continue
		}
		if len(rows) > 0 {
			cursor.After = &last
		}
		if err := f.gather(ctx, t, rows, open, &model.PollRound{Round: round, Signature: f.signature, Table: index, After: cursor.After}); err != nil {
			return err
		}
		if len(rows) < limit {
			return nil
		}
		t.size.Grow(limit)
	}
}

func (t *table) page(ctx context.Context, cursor watermark.Cursor, limit int) (rows []sighting, last watermark.Row, err error) {
	err = t.Page(ctx, cursor, limit, func(row watch.PolledRow) {
		// An impossible date reads as the zero time, and is soon forgotten.
		at, _ := time.Parse(conn.TimeLayout, row.Time)
		s := sighting{time: at}
		s.key, s.fingerprint = t.seen.fingerprint(row)
		last = row.Row
		if row.Value != nil {
			s.value = append([]byte{}, row.Value...)
		}
		rows = append(rows, s)
	})
	if errors.Is(err, conn.ErrValueLost) { // reading its document will say so
		err = nil
	}
	return rows, last, err
}

// passLocked ends the term if a lock has long kept the round from the tables of other indexes.
// The next term finds the lock as it plans, and goes on without the indexes that read this table.
func (f *Feed) passLocked(t *table, since time.Time, err error) error {
	const patience = 2 * time.Second
	if errors.Is(err, model.ErrLocked) && time.Since(since) > patience && slices.ContainsFunc(f.polls, func(other *table) bool { return other.plan != t.plan }) {
		return model.Replan("%v", err)
	}
	return err
}

func (f *Feed) awaitNextSecond(ctx context.Context, after time.Time) (time.Time, error) {
	now, err := retry.Value(ctx, f.log, "read MySQL's clock", func() (time.Time, error) { return f.setting.Server.Now(ctx) })
	next := after.Truncate(time.Second).Add(time.Second)
	if err != nil || !now.Before(next) || now.Before(after) {
		return now, err
	}
	return next, async.Sleep(ctx, next.Sub(now))
}

// gather offers the rows that are new, together with the place after them.
func (f *Feed) gather(ctx context.Context, t *table, rows []sighting, open time.Time, reached *model.PollRound) error {
	room := maxRemembered + len(t.seen.rows)
	for _, other := range f.polls {
		room -= len(other.seen.rows)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, row := range rows {
		now := state{row.fingerprint, row.time.Unix()}
		if t.seen.rows[row.key] == now {
			f.stale.Repeat(t.plan)
			continue
		}
		delete(t.seen.rows, row.key)
		if row.time.Before(open) && len(t.seen.rows) < room {
			t.seen.rows[row.key] = now
		}
		f.tally.Add(t.plan, t.Effect.Origin.Table, model.TableWork{Changes: 1})
		if row.value != nil {
			f.stale.Add(t.plan, t.Effect, row.value)
		}
		if row.value != nil && t.Former != nil {
			f.stale.Add(t.plan, t.Former, row.value)
		}
	}
	f.position.Round = reached
	if !f.stale.Empty() {
		async.Notify(f.ready)
	}
	for f.stale.Size() >= maxPending && ctx.Err() == nil {
		f.mu.Unlock()
		_ = async.Await(ctx, f.taken) // its error is returned below
		f.mu.Lock()
	}
	return ctx.Err()
}
