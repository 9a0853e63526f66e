package job

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// lanesForEachRange is about how many readers of documents one scan of keys can feed.
const lanesForEachRange = 4

// scannedPage is a page of one of the ranges, with the cursor that follows it.
type scannedPage struct {
	of int
	model.Page
	cursor watermark.Cursor
}

// scanRanges fills the index from the ranges of the key that the progress has left, all at once.
func (w *worker) scanRanges(ctx context.Context) error {
	ranges := append([]watermark.Cursor{w.progress.Cursor}, w.progress.Ranges...)
	pages := make(chan scannedPage)
	tasks, ctx := errgroup.WithContext(ctx)
	for i, cursor := range ranges {
		tasks.Go(func() error { return w.scanRange(ctx, scannedPage{of: i, cursor: cursor}, pages) })
	}
	tasks.Go(func() error {
		for w.progress.Cursor.Phase != watermark.Finished {
			select {
			case page := <-pages:
				ranges[page.of] = page.cursor
				if err := w.submitScanned(ctx, page.Page, ranges); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return tasks.Wait()
}

func (w *worker) scanRange(ctx context.Context, page scannedPage, pages chan<- scannedPage) (err error) {
	for more := true; more; {
		if page.Page, more, err = w.target.ScanPage(ctx, &page.cursor); err != nil {
			return err
		}
		if !more {
			page.cursor = watermark.Cursor{Phase: watermark.Finished}
		}
		select {
		case pages <- page:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// submitScanned is submit for a page that brings the ranges to where they stand.
func (w *worker) submitScanned(ctx context.Context, page model.Page, ranges []watermark.Cursor) error {
	if err := w.pace(ctx, len(page.IDs)); err != nil {
		return err
	}
	w.progress.Rows += int64(len(page.IDs))
	w.progress.Cursor, w.progress.Ranges = watermark.Cursor{Phase: watermark.Finished}, nil
	if left := slices.DeleteFunc(slices.Clone(ranges), func(c watermark.Cursor) bool { return c.Phase == watermark.Finished }); len(left) > 0 {
		w.progress.Cursor, w.progress.Ranges = left[0], left[1:]
	}
	done, err := w.openPage(ctx, len(page.IDs))
	if err == nil {
		w.env.Lanes.AddScanned(ctx, w.target, page, done)
	}
	return err
}
