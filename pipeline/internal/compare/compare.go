// Package compare finds the documents in which a table and an index differ, for
// verify, repair and reconcile.
package compare

import (
	"context"
	"hash/maphash"
	"log/slog"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/watermark"
)

const (
	samplesOfEachKind = 10
	maxSuspects       = 5000
	suspectsMaxAge    = 5 * time.Second
	// Two rounds, so that a row which comes and goes must do it in step with
	// three looks to be mistaken for a missing document.
	recheckRounds = 2
)

// Comparison walks a table and an index in both directions, in bounded memory.
type Comparison struct {
	Target *target.Target
	// Progress is where to go on from. Run moves it, and fills in its report.
	Progress *model.JobProgress
	// Barrier, if set, is passed before suspects are looked at again.
	Barrier func(context.Context) error
	// Pace is called for each page, and may hold the comparison back.
	Pace func(ctx context.Context, rows int) error
	// Found is told the wrong documents among all that Progress has passed.
	Found func(ctx context.Context, ids []string) error
	Log   *slog.Logger

	seed     maphash.Seed
	suspects []suspect
	reported time.Time
}

// suspect is a document that looked wrong, with what both sides held then.
type suspect struct {
	model.Difference
	wanted  uint64
	version watermark.Version
}

// Run compares to the end.
func (c *Comparison) Run(ctx context.Context) error {
	c.seed, c.reported = maphash.MakeSeed(), time.Now()
	cursor := &c.Progress.Cursor
	if cursor.Phase == "" {
		cursor.Phase = watermark.ByKey
	}
	for cursor.Phase != watermark.Finished {
		ids, more, err := c.Target.ScanPage(ctx, cursor)
		if err != nil {
			return err
		}
		if !more {
			*cursor = watermark.Cursor{Phase: watermark.Finished}
		}
		c.Progress.Rows += int64(len(ids))
		if err := c.examine(ctx, len(ids), ids, false); err != nil {
			return err
		}
	}
	err := c.Target.EachListed(ctx, model.Filter{}, &c.Progress.Listing, func(listed []string) error {
		absent, err := retry.Value(ctx, c.Log, "look for orphans", func() ([]string, error) { return c.Target.Plan.Absent(ctx, listed) })
		if model.IsError[*model.RowError](err) {
			absent, err = listed, nil // reading them finds the row at fault
		}
		if err != nil {
			return err
		}
		return c.examine(ctx, len(listed), absent, true)
	})
	if err != nil {
		return err
	}
	return c.report(ctx)
}

// examine keeps the suspects that belong to its direction, so none counts twice.
func (c *Comparison) examine(ctx context.Context, rows int, ids []string, orphans bool) error {
	if err := c.Pace(ctx, rows); err != nil {
		return err
	}
	suspects, documents, err := c.look(ctx, ids)
	if err != nil {
		return err
	}
	if !orphans {
		c.Progress.Report.Checked += documents
	}
	for _, s := range suspects {
		if (s.Kind == model.Orphaned) == orphans {
			c.suspects = append(c.suspects, s)
		}
	}
	if c.Barrier != nil && len(c.suspects) > 0 && len(c.suspects) < maxSuspects && time.Since(c.reported) < suspectsMaxAge {
		return nil
	}
	return c.report(ctx)
}

// look fetches a stored body only where MySQL has one to compare it with.
func (c *Comparison) look(ctx context.Context, ids []string) (suspects []suspect, documents int64, err error) {
	judge := func(id string, want model.Document, stored model.Stored) {
		if want.Body != nil || want.Failure != "" {
			documents++
		}
		if difference, wrong := compareDocument(id, want, stored); wrong {
			suspects = append(suspects, suspect{difference, maphash.Bytes(c.seed, want.Body), stored.Version})
		}
	}
	err = c.Target.Read(ctx, ids, func(ids []string, wanted []model.Document) error {
		var built, bodiless side
		for i, want := range wanted {
			if want.Body != nil {
				built.add(ids[i], want)
			} else {
				bodiless.add(ids[i], want)
			}
		}
		versions, err := retry.Value(ctx, c.Log, "read the index", func() ([]model.Stored, error) { return c.Target.FetchVersions(ctx, bodiless.ids) })
		if err != nil {
			return err
		}
		for i, stored := range versions {
			judge(bodiless.ids[i], bodiless.wanted[i], stored)
		}
		next := 0
		return c.Target.Fetch(ctx, built.ids, func(stored model.Stored) {
			judge(built.ids[next], built.wanted[next], stored)
			next++
		})
	})
	return suspects, documents, err
}

// side is part of what MySQL said.
type side struct {
	ids    []string
	wanted []model.Document
}

func (s *side) add(id string, want model.Document) {
	s.ids, s.wanted = append(s.ids, id), append(s.wanted, want)
}

// report passes on the suspects that stay wrong while neither side changes. One
// that does change is being written, whole, by the pipeline.
func (c *Comparison) report(ctx context.Context) error {
	for round := 0; c.Barrier != nil && round < recheckRounds && len(c.suspects) > 0; round++ {
		if err := c.Barrier(ctx); err != nil {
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
		count(&c.Progress.Report, s.Difference)
	}
	ids := idsOf(c.suspects)
	c.suspects, c.reported = nil, time.Now()
	return c.Found(ctx, ids)
}

func idsOf(suspects []suspect) []string {
	ids := make([]string, len(suspects))
	for i, s := range suspects {
		ids[i] = s.ID
	}
	return ids
}

func count(r *model.Report, d model.Difference) {
	ofKind := &r.Stale
	switch d.Kind {
	case model.Missing:
		ofKind = &r.Missing
	case model.Orphaned:
		ofKind = &r.Orphaned
	}
	if *ofKind++; *ofKind <= samplesOfEachKind {
		r.Samples = append(slices.Clip(r.Samples), d) // stored copies share the old array
	}
}
