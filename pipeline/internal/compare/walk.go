package compare

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/watermark"
)

// pagesAtOnce keeps MySQL, the index and the comparison busy at the same time.
const pagesAtOnce = 3

// rowsBesideUsers is the size of a page while there are users. They feel many short bursts less than a few long ones.
const rowsBesideUsers = 250

func (c *Comparison) mostRows() int {
	if c.Pacer != nil && c.Pacer.HasUsers() {
		return rowsBesideUsers
	}
	return math.MaxInt
}

// page is a step of a walk through the table or the index.
type page struct {
	rows int
	last bool
	// examine returns the page's suspects. It runs beside other pages'.
	examine func(context.Context) ([]suspect, error)
	// pass moves the progress past the page, once it and all before it are examined.
	pass func()
}

// walkTable finds the documents that are missing or stale.
func (c *Comparison) walkTable(ctx context.Context) error {
	cursor := c.Progress.Cursor
	if cursor.Phase == watermark.Finished {
		return nil
	}
	cursor.Phase = watermark.ByKey
	return c.walk(ctx, func() (page, error) {
		scanned, more, err := c.Target.ScanUpTo(ctx, &cursor, c.mostRows())
		after, documents := cursor, int64(0)
		if !more {
			after = watermark.Cursor{Phase: watermark.Finished}
		}
		return page{
			rows: len(scanned.IDs), last: !more,
			examine: func(ctx context.Context) (suspects []suspect, err error) {
				suspects, documents, err = c.look(ctx, scanned)
				return slices.DeleteFunc(suspects, func(s suspect) bool { return s.rowless }), err
			},
			pass: func() {
				c.Progress.Cursor = after
				c.Progress.Rows += int64(len(scanned.IDs))
				c.Progress.Report.Checked += documents
			},
		}, err
	})
}

// walkIndex finds the documents that have no row. It leaves all others to walkTable, so none counts twice.
func (c *Comparison) walkIndex(ctx context.Context) error {
	cursor := c.Progress.Listing
	if cursor.Done {
		return nil
	}
	filter := model.Filter{Unneeded: c.census.cleared()}
	c.Progress.ToList = c.toList()
	return c.walk(ctx, func() (page, error) {
		listed, err := c.Target.ListUpTo(ctx, filter, &cursor, c.mostRows())
		after := cursor
		return page{
			rows: len(listed), last: cursor.Done,
			examine: func(ctx context.Context) ([]suspect, error) { return c.orphansAmong(ctx, listed) },
			pass:    func() { c.Progress.Listing, c.Progress.Listed = after, c.Progress.Listed+int64(len(listed)) },
		}, err
	})
}

func (c *Comparison) orphansAmong(ctx context.Context, listed []string) ([]suspect, error) {
	absent, err := retry.Value(ctx, c.Log, "look for orphans", func() ([]string, error) { return c.Target.Plan.Absent(ctx, listed) })
	if model.IsError[*model.RowError](err) {
		absent, err = listed, nil // reading them finds the row at fault
	}
	if err != nil {
		return nil, err
	}
	suspects, _, err := c.look(ctx, model.Page{IDs: absent})
	return slices.DeleteFunc(suspects, func(s suspect) bool { return !s.rowless }), err
}

// examination is a page that is being examined. The rest is set once done is closed.
type examination struct {
	page
	done     chan struct{}
	suspects []suspect
	err      error
}

// walk examines several pages at once, and passes them in order.
func (c *Comparison) walk(ctx context.Context, next func() (page, error)) error {
	atOnce := pagesAtOnce
	if c.ByField { // examining then writes to the report
		atOnce = 1
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var open []*examination
	for last := false; !last; {
		p, err := next()
		if err != nil {
			return err
		}
		if err := c.Pace(ctx, p.rows); err != nil {
			return err
		}
		e := &examination{page: p, done: make(chan struct{})}
		running.Go(func() {
			defer close(e.done)
			e.suspects, e.err = c.examineInTurn(ctx, e.page)
		})
		for open, last = append(open, e), p.last; len(open) >= atOnce || last && len(open) > 0; open = open[1:] {
			if err := c.await(ctx, open[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Comparison) examineInTurn(ctx context.Context, p page) ([]suspect, error) {
	if c.Pacer != nil {
		end, err := c.Pacer.Take(ctx)
		if err != nil {
			return nil, err
		}
		defer end()
	}
	return p.examine(ctx)
}

func (c *Comparison) await(ctx context.Context, e *examination) error {
	<-e.done
	if e.err != nil {
		return e.err
	}
	e.pass()
	return c.keep(ctx, e.suspects)
}
