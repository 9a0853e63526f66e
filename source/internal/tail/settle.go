package tail

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/watermark"
)

const sweepPage = 1000

// errReached ends a stream that has read as far as it meant to.
var errReached = errors.New("reached the end")

// Settle implements pipeline.Feed.
func (f *Feed) Settle(ctx context.Context) error {
	if err := f.CatchUp(ctx, false); err != nil {
		return err
	}
	f.mu.Lock()
	fence, latest, reached := f.fence(), f.reader.latest, f.reader.reached
	f.mu.Unlock()
	if !f.probing {
		return fence(ctx)
	}
	before := latest
	var err error
	if latest.table == nil && f.ordered {
		if latest, err = f.lastProbe(ctx, reached); err != nil {
			return err
		}
	}
	if latest.blind() || !f.ordered {
		err = f.sweepAll(ctx)
	} else {
		err = f.awaitProbe(ctx, latest)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil && before.table == nil && f.reader.latest.table == nil {
		f.reader.latest = probe{table: noTable}
	}
	return err
}

// lastProbe finds the last change to a followed table before the feed began.
// Only one file is read: the log is not rotated while a commit is under way.
func (f *Feed) lastProbe(ctx context.Context, end watermark.Coordinates) (probe, error) {
	r, err := f.newReader(f.plans, pipeline.Position{Coordinates: watermark.Coordinates{File: end.File, Offset: binlog.FirstOffset}})
	if err != nil {
		return probe{}, err
	}
	r.latest = probe{table: noTable}
	err = binlog.Stream(ctx, f.server, r.start(), func(e *binlog.Event) error {
		if err := r.handle(ctx, e); err != nil {
			return err
		}
		if r.stale.Forget("unused"); !r.reached.Before(end) {
			return errReached
		}
		return nil
	})
	switch {
	case errors.Is(err, errReached):
		return r.latest, nil
	case errors.Is(err, binlog.ErrUnreadable):
		return probe{table: anyTable}, nil
	default:
		return probe{}, err
	}
}

// sweepAll passes every row's lock, for a commit whose rows are not known.
func (f *Feed) sweepAll(ctx context.Context) error {
	for _, t := range slices.Collect(maps.Values(f.reader.tables)) {
		if !t.Transactional {
			continue
		}
		if err := f.sweep(ctx, t.Table); err != nil {
			return fmt.Errorf("waiting for commits to %s: %w", t.Name, err)
		}
	}
	return nil
}

// sweep never waits while it holds locks, so it cannot deadlock a writer. It
// narrows its page down to the locked row, and waits for that one alone.
func (t *Tail) sweep(ctx context.Context, table *schema.Table) error {
	name, key := table.Name.SQL(), table.Key
	after := "TRUE"
	for page := sweepPage; ; {
		query := "SELECT /* tidemark:fence */ * FROM " + name + " FOR SHARE NOWAIT"
		if len(key) > 0 {
			query = "SELECT /* tidemark:fence */ " + strings.Join(key.Select(name), ", ") + " FROM " + name + table.ByKey() + " WHERE " +
				after + " ORDER BY " + key.Order(name, false) + " LIMIT " + strconv.Itoa(page) + " FOR SHARE"
			if page > 1 {
				query += " NOWAIT"
			}
		}
		var last []byte
		count := 0
		err := t.server.Query(ctx, query, func(row conn.Row) error {
			last, _ = key.Spell(last[:0], row)
			count++
			return nil
		})
		switch {
		case conn.Locked(err):
			page = max(1, page/8)
			if err := sleep(ctx, 5*time.Millisecond); err != nil {
				return err
			}
		case err != nil || count < page || len(key) == 0:
			return err
		default:
			after, page = key.Beyond(name, key.Literals(string(last)), false), min(sweepPage, 2*page)
		}
	}
}
