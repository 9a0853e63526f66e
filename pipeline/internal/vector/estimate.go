package vector

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// A count reads about so many rows, from so many stretches of the key.
	sampledRows   = 10_000
	sampledRanges = 10
)

// CountUnsent returns how many texts a load of t would send. It calls no model. live is the generation that would lend
// its vectors, or nil. For a large table the count is scaled up from a sample, and is not exact.
func CountUnsent(ctx context.Context, t, live *target.Target) (texts int64, exact bool, err error) {
	layout, err := LayoutOf(t.Generation.Definition)
	if err != nil {
		return 0, false, err
	}
	if live != nil && !layout.sharesModelWith(live.Generation.Definition) {
		live = nil
	}
	parts := 1
	if t.Plan.Estimate() > sampledRows {
		parts = sampledRanges
	}
	ranges, err := t.KeyRanges(ctx, parts)
	if err != nil {
		return 0, false, err
	}
	c := count{layout: layout, of: t, live: live, unsent: map[int64]struct{}{}}
	exact = true
	for _, cursor := range ranges {
		whole, err := c.sample(ctx, cursor, sampledRows/len(ranges))
		if err != nil {
			return 0, false, err
		}
		exact = exact && whole
	}
	if exact {
		return int64(len(c.unsent)), true, nil
	}
	return int64(len(c.unsent)) * max(c.rows, t.Plan.Estimate()) / c.rows, false, nil
}

type count struct {
	layout   Layout
	of, live *target.Target
	rows     int64
	unsent   map[int64]struct{}
}

// sample reads a range until it has passed so many rows, and reports whether that was all of it.
func (c *count) sample(ctx context.Context, cursor watermark.Cursor, rows int) (whole bool, _ error) {
	for rows >= 0 {
		page, more, err := c.of.ScanPage(ctx, &cursor)
		if err == nil {
			err = c.of.Read(ctx, page, func(ids []string, documents []model.Document) error { return c.add(ctx, ids, documents) })
		}
		c.rows, rows = c.rows+int64(len(page.IDs)), rows-len(page.IDs)
		if err != nil || !more {
			return true, err
		}
	}
	return false, nil
}

func (c *count) add(ctx context.Context, ids []string, documents []model.Document) error {
	var drafts []*draft
	for i, document := range documents {
		if d, err := c.layout.draft(ids[i], document.Body); err == nil && d.hasText() { // the load lists the others as failures
			drafts = append(drafts, d)
		}
	}
	tally := func(d *draft, s stored) {
		d.takeFrom(s, true)
		for _, in := range d.missing() {
			c.unsent[in.hash] = struct{}{}
		}
		d.answers = nil
	}
	if c.live != nil {
		return fetchFor(ctx, c.live, drafts, tally)
	}
	for _, d := range drafts {
		tally(d, stored{})
	}
	return nil
}
