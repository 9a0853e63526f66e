package compare

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// census tells where the index has no orphans, so that their search need not list those documents.
// If the walk through the table finds a row for as many documents of a range as were counted before it,
// it has found them all. pipeline/README.md has the argument. The zero value clears nothing.
type census struct {
	model.Census
	// withRow has, for each range, the documents that were found to have a row.
	withRow []atomic.Int64
}

// takeCensus comes before the walk through the table. A resumed walk takes a new one,
// which clears none of the documents that an earlier run has passed.
func (c *Comparison) takeCensus(ctx context.Context) error {
	// An id that came twice would make up for an orphan.
	if c.Progress.Cursor.Phase == watermark.Finished || c.Progress.Listing.Done || !c.Target.Plan.ScansIDsOnce() {
		return nil
	}
	counted, err := c.Target.TakeCensus(ctx)
	if err != nil && ctx.Err() == nil {
		c.Log.Info("the search for orphans will list every document", "cause", err)
	} else if err == nil {
		c.census = census{counted, make([]atomic.Int64, len(counted.Documents))}
	}
	return ctx.Err()
}

// noteRow takes a document whose row the walk has found.
func (c census) noteRow(stored model.Stored) {
	if stored.Body != nil && stored.Sequence >= 0 && stored.Sequence < c.End {
		c.withRow[stored.Sequence/c.Width].Add(1)
	}
}

// cleared returns the ranges in which every document has a row, in order.
func (c census) cleared() (ranges []model.SequenceRange) {
	for i, counted := range c.Documents {
		if c.withRow[i].Load() != counted {
			continue
		}
		from := int64(i) * c.Width
		if len(ranges) == 0 || ranges[len(ranges)-1].To != from {
			ranges = append(ranges, model.SequenceRange{From: from})
		}
		ranges[len(ranges)-1].To = min(from+c.Width, c.End)
	}
	return ranges
}

// toList estimates how many documents the search for orphans lists. Those that were written since the census are listed too.
func (c *Comparison) toList() int64 {
	report := c.Progress.Report
	if c.census.End == 0 {
		return cmp.Or(c.Progress.ToList, report.Checked)
	}
	documents := report.Missing + report.Stale
	for i, counted := range c.census.Documents {
		if c.census.withRow[i].Load() != counted {
			documents += counted
		}
	}
	return documents
}
