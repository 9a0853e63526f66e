package adapt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// A document is given up when it has timed out again and for this long, while others could be read.
	slowPatience = 10 * time.Second
	slowPause    = 500 * time.Millisecond
	// controls is how many of the table's first rows are tried in its place.
	controls = 3
)

// Read implements model.Plan.
func (p *Plan) Read(ctx context.Context, ids []string) ([]model.Document, error) {
	return p.readToFit(ctx, p.Plan.Read, ids)
}

// ReadRange is Read for a stretch of a scan by key.
func (p *Plan) ReadRange(ctx context.Context, ids []string) ([]model.Document, error) {
	return p.readToFit(ctx, p.Plan.ReadRange, ids)
}

type reader func(context.Context, []string) ([]model.Document, error)

func (p *Plan) readToFit(ctx context.Context, read reader, ids []string) ([]model.Document, error) {
	began := time.Now()
	if len(ids) > 1 && p.slow.anyGivenUp(ids) {
		return nil, &model.RowError{Err: conn.ErrTooSlow} // the caller halves them until that one is alone
	}
	documents, err := p.read(ctx, read, ids)
	switch {
	case len(ids) > 1 && (conn.OverLimit(err) || errors.Is(err, conn.ErrTooManyWarnings)):
		return nil, fmt.Errorf("%w: %w", model.ErrBatchTooLarge, err)
	case !conn.OverLimit(err):
		return documents, err
	case errors.Is(err, conn.ErrTooLong):
		return nil, &model.RowError{Err: fmt.Errorf("%w; raise that", err)}
	case p.slow.anyGivenUp(ids):
		return nil, p.giveUp(ctx, ids[0])
	default:
		return p.readSlow(ctx, ids[0], began)
	}
}

func (p *Plan) read(ctx context.Context, read reader, ids []string) (documents []model.Document, _ error) {
	err := p.unlocked(ctx, func() (err error) {
		documents, err = p.slow.timed(ctx, p.Server.MaxQueryTime, read, ids)
		return err
	})
	if at := slices.IndexFunc(documents, func(d model.Document) bool { return d.Body != nil }); at >= 0 {
		p.readable.Store(new(ids[at]))
	}
	return documents, err
}

// readSlow tells a document that cannot be read in time from a server that is
// slow just now. Only the first is a RowError.
func (p *Plan) readSlow(ctx context.Context, id string, began time.Time) ([]model.Document, error) {
	for {
		if err := p.readAnother(ctx, id); err != nil {
			return nil, err
		}
		if err := async.Sleep(ctx, slowPause); err != nil {
			return nil, err
		}
		documents, err := p.read(ctx, p.Plan.Read, []string{id})
		if !errors.Is(err, conn.ErrTooSlow) {
			return documents, err
		}
		if time.Since(began) >= slowPatience {
			return nil, p.giveUp(ctx, id)
		}
	}
}

func (p *Plan) giveUp(ctx context.Context, id string) error {
	if err := p.readAnother(ctx, id); err != nil {
		return err
	}
	p.slow.noteGivenUp(id)
	return &model.RowError{Err: fmt.Errorf("%w; index the joins, simplify the document's SQL, or raise that", conn.ErrTooSlow)}
}

// readAnother fails if there are other documents, and none that it tries is read in time.
func (p *Plan) readAnother(ctx context.Context, id string) error {
	rows, err := p.Scan(ctx, watermark.Cursor{Phase: watermark.ByKey}, controls)
	if err != nil {
		return err
	}
	if known := p.readable.Load(); known != nil {
		rows = slices.Insert(rows, 0, watermark.Row{Key: *known})
	}
	for _, row := range rows {
		if row.DocumentID() == id {
			continue
		}
		_, err = p.read(ctx, p.Plan.Read, []string{row.DocumentID()})
		if _, broken := errors.AsType[*model.RowError](err); broken {
			return nil // it was answered in time
		}
		if !conn.OverLimit(err) {
			return err
		}
	}
	if err != nil {
		return fmt.Errorf("even single documents cannot be read; unless MySQL is only busy, raise its limit or index the joins: %w", err)
	}
	return nil
}
