package pipeline

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/tidemark/tidemark/watermark"
)

// Report is the result of comparing a table with an index.
type Report struct {
	Checked  int64        `json:"checked"`
	Missing  int64        `json:"missing"`
	Stale    int64        `json:"stale"`
	Orphaned int64        `json:"orphaned"`
	Samples  []Difference `json:"samples,omitempty"`
}

// Differences is the number of documents that are wrong.
func (r Report) Differences() int64 { return r.Missing + r.Stale + r.Orphaned }

// DifferenceKind is the way in which a document is wrong.
type DifferenceKind string

// The kinds of difference.
const (
	Missing  DifferenceKind = "missing"
	Outdated DifferenceKind = "stale"
	Orphaned DifferenceKind = "orphaned"
)

// Difference is one wrong document.
type Difference struct {
	ID   string         `json:"id"`
	Kind DifferenceKind `json:"kind"`
	// Fields are the paths that differ in a stale document.
	Fields []string `json:"fields,omitempty"`
	// Reason is set when the document cannot be built.
	Reason string `json:"reason,omitempty"`
}

const (
	samplesOfEachKind = 10
	maxSuspects       = 5000
	suspectsMaxAge    = 5 * time.Second
	// Two rounds, so that a row which comes and goes must do it in step with
	// three looks to be mistaken for a missing document.
	recheckRounds = 2
)

// comparison walks a table and an index in both directions, in bounded memory.
type comparison struct {
	*Options
	target   *target
	progress *JobProgress
	// barrier, if set, is passed before suspects are looked at again.
	barrier func(context.Context) error
	pace    func(ctx context.Context, rows int) error
	// found is told the wrong documents among all that progress has passed.
	found func(ctx context.Context, ids []string) error

	seed     maphash.Seed
	suspects []suspect
	settled  time.Time
}

// suspect is a document that looked wrong, with what both sides held then.
type suspect struct {
	Difference
	wanted  uint64
	version watermark.Version
}

func (c *comparison) run(ctx context.Context) error {
	c.seed, c.settled = maphash.MakeSeed(), time.Now()
	cursor := &c.progress.Cursor
	if cursor.Phase == "" {
		cursor.Phase = watermark.ByKey
	}
	for cursor.Phase != watermark.Finished {
		ids, more, err := scanPage(ctx, c.Options, c.target.plan, cursor)
		if err != nil {
			return err
		}
		if !more {
			*cursor = watermark.Cursor{Phase: watermark.Finished}
		}
		c.progress.Rows += int64(len(ids))
		if err := c.examine(ctx, len(ids), ids, false); err != nil {
			return err
		}
	}
	for !c.progress.Listing.Done {
		listed, err := listPage(ctx, c.Options, c.target.index, Filter{}, &c.progress.Listing)
		if err != nil {
			return err
		}
		absent, err := retryValue(ctx, c.Log, "look for orphans", func() ([]string, error) { return c.target.plan.Absent(ctx, listed) })
		if is[*RowError](err) {
			absent, err = listed, nil // reading them finds the row at fault
		}
		if err != nil {
			return err
		}
		if err := c.examine(ctx, len(listed), absent, true); err != nil {
			return err
		}
	}
	return c.settle(ctx)
}

// examine keeps the suspects that belong to its direction, so none counts twice.
func (c *comparison) examine(ctx context.Context, rows int, ids []string, orphans bool) error {
	if err := c.pace(ctx, rows); err != nil {
		return err
	}
	suspects, documents, err := c.look(ctx, ids)
	if err != nil {
		return err
	}
	if !orphans {
		c.progress.Report.Checked += documents
	}
	for _, s := range suspects {
		if (s.Kind == Orphaned) == orphans {
			c.suspects = append(c.suspects, s)
		}
	}
	if c.barrier != nil && len(c.suspects) > 0 && len(c.suspects) < maxSuspects && time.Since(c.settled) < suspectsMaxAge {
		return nil
	}
	return c.settle(ctx)
}

func (c *comparison) look(ctx context.Context, ids []string) (suspects []suspect, documents int64, err error) {
	err = c.target.read(ctx, c.Log, ids, func(ids []string, wanted []Document) error {
		stored, err := retryValue(ctx, c.Log, "read the index", func() ([]Stored, error) { return c.Cluster.Fetch(ctx, c.target.index, ids) })
		if err != nil {
			return err
		}
		for i, want := range wanted {
			if want.Body != nil || want.Failure != "" {
				documents++
			}
			if difference, wrong := compareDocument(ids[i], want, stored[i]); wrong {
				suspects = append(suspects, suspect{difference, maphash.Bytes(c.seed, want.Body), stored[i].Version})
			}
		}
		return nil
	})
	return suspects, documents, err
}

// settle reports the suspects that stay wrong while neither side changes. One
// that does change is being written, whole, by the pipeline.
func (c *comparison) settle(ctx context.Context) error {
	for round := 0; c.barrier != nil && round < recheckRounds && len(c.suspects) > 0; round++ {
		if err := c.barrier(ctx); err != nil {
			return err
		}
		before := make(map[string]suspect, len(c.suspects))
		for _, s := range c.suspects {
			before[s.ID] = s
		}
		again, _, err := c.look(ctx, idsOf(c.suspects))
		if err != nil {
			return err
		}
		c.suspects = slices.DeleteFunc(again, func(s suspect) bool {
			return s.wanted != before[s.ID].wanted || s.version != before[s.ID].version
		})
	}
	for _, s := range c.suspects {
		c.progress.Report.add(s.Difference)
	}
	ids := idsOf(c.suspects)
	c.suspects, c.settled = nil, time.Now()
	return c.found(ctx, ids)
}

func idsOf(suspects []suspect) []string {
	ids := make([]string, len(suspects))
	for i, s := range suspects {
		ids[i] = s.ID
	}
	return ids
}

func (r *Report) add(d Difference) {
	count := &r.Stale
	switch d.Kind {
	case Missing:
		count = &r.Missing
	case Orphaned:
		count = &r.Orphaned
	}
	if *count++; *count <= samplesOfEachKind {
		r.Samples = append(slices.Clip(r.Samples), d) // stored copies share the old array
	}
}
