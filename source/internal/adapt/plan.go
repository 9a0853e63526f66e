// Package adapt fits a plan's queries to the server: they give way to locks on
// tables, and shrink to what the limit on time and max_allowed_packet allow.
package adapt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/watermark"
)

// Below this many ids a page, a lookup costs more than a reconcile: every page
// may sort all the matches.
const minLookupPage = 100

// Plan is the plan of one shard.
type Plan struct {
	*plan.Plan
	// blocked is set from when a query met a lock until the tables are free.
	blocked atomic.Bool
	// readable is the id of a document that was read in time, or nil.
	readable atomic.Pointer[string]

	scanSize, absentSize conn.Size
	slow                 slowReads
	spare                async.Spare
}

// New wraps a plan.
func New(p *plan.Plan) *Plan { return &Plan{Plan: p, spare: async.NewSpare()} }

// unlocked runs query unless a table is known to be locked. Merely trying again
// would hold the other tables nearly all the time. A timeout that is due to a
// lock does not count as over a limit.
func (p *Plan) unlocked(ctx context.Context, query func() error) error {
	endTurn, err := p.Server.Limit.Plans.Take(ctx, p.spare, nil)
	if err != nil {
		return err
	}
	defer endTurn()
	if err := p.checkBlocked(ctx); err != nil {
		return err
	}
	err = query()
	timedOut := errors.Is(err, conn.ErrTooSlow)
	if timedOut || conn.Locked(err) {
		p.blocked.Store(true)
	}
	if timedOut {
		return cmp.Or(p.checkBlocked(ctx), err)
	}
	return err
}

func (p *Plan) checkBlocked(ctx context.Context) error {
	if !p.blocked.Load() {
		return nil
	}
	err := p.OpenTables(ctx)
	if conn.OverLimit(err) {
		return forLater(err)
	}
	if err == nil {
		p.blocked.Store(false)
	}
	return err
}

// forLater keeps only an error's words, so that it is tried again as it is.
func forLater(err error) error { return errors.New(err.Error()) }

// Scan implements model.Plan. It fills the page from as many queries as it
// takes, because a short page means the end.
func (p *Plan) Scan(ctx context.Context, cursor watermark.Cursor, limit int) ([]watermark.Row, error) {
	var rows []watermark.Row
	for len(rows) < limit {
		asked := p.scanSize.Of(limit - len(rows))
		var part []watermark.Row
		err := p.unlocked(ctx, func() (err error) {
			part, err = p.Plan.Scan(ctx, cursor, asked)
			return err
		})
		if p.scanSize.Shrink(asked, err) {
			continue
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, part...)
		if len(part) < asked {
			break
		}
		p.scanSize.Grow(asked)
		cursor.After = &part[asked-1]
	}
	return rows, nil
}

// Absent implements model.Plan.
func (p *Plan) Absent(ctx context.Context, ids []string) (absent []string, _ error) {
	for len(ids) > 0 {
		asked := p.absentSize.Of(len(ids))
		var part []string
		err := p.unlocked(ctx, func() (err error) {
			part, err = p.Plan.Absent(ctx, ids[:asked])
			return err
		})
		switch {
		case p.absentSize.Shrink(asked, err):
			continue
		case conn.OverLimit(err):
			return nil, &model.RowError{Err: err}
		case err != nil:
			return nil, err
		}
		p.absentSize.Grow(asked)
		absent, ids = append(absent, part...), ids[asked:]
	}
	return absent, nil
}

// Resolve implements model.Plan. The caller halves the values first, and
// gives a cursor; only then are the pages cut.
func (p *Plan) Resolve(ctx context.Context, lookup model.Lookup, cursor *watermark.Cursor, limit int) (ids []string, _ error) {
	var size conn.Size
	for len(ids) < limit {
		asked := size.Of(limit - len(ids))
		var part []string
		err := p.unlocked(ctx, func() (err error) {
			part, err = p.Plan.Resolve(ctx, lookup, cursor, asked)
			return err
		})
		switch {
		case conn.OverLimit(err) && (cursor == nil || len(lookup.Values) > 1):
			return nil, fmt.Errorf("%w: %w", model.ErrBatchTooLarge, err)
		case asked > minLookupPage && size.Shrink(asked, err):
			continue
		case conn.OverLimit(err):
			return nil, &model.RowError{Err: err}
		case err != nil:
			return nil, err
		}
		ids = append(ids, part...)
		if len(part) < asked || cursor == nil {
			break
		}
		cursor = &watermark.Cursor{Phase: cursor.Phase, After: &watermark.Row{Key: part[asked-1]}}
	}
	return ids, nil
}
