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
	"github.com/tidemark/tidemark/pipeline/internal/pacing"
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
	// PaceUnresumable, if set, takes the place of Pace in the passes that Progress does not record.
	PaceUnresumable func(ctx context.Context, rows int) error
	// Pacer, if set, gives each page a turn in which to be examined.
	Pacer *pacing.Pacer
	// Found is told the wrong documents among all that Progress has passed.
	Found func(ctx context.Context, ids []string) error
	// BeforeRemoving, if set, is asked before Found is told so many documents that should not exist. Its error ends the run.
	BeforeRemoving func(ctx context.Context, documents int64) error
	// Uncounted, if set, returns the ids that Found is told but the report leaves out.
	Uncounted func(context.Context) (map[string]bool, error)
	// FindUnseen adds to those, uncounted, the documents that may be wrong in a field that is not compared.
	FindUnseen bool
	// AtRisk, if set, adds in the same way the documents that are right, but that a write on its way would make wrong.
	AtRisk func(id string, stored watermark.Version) bool
	// BeforeListing, if set, is called between the walks through the table and the index.
	BeforeListing func(context.Context) error
	// ByField counts the stale documents by field as they are first seen, so it does not go with Barrier.
	ByField bool
	Log     *slog.Logger

	expected expectation
	census   census
	seed     maphash.Seed
	suspects []suspect
	reported time.Time
}

// suspect is a document that looked wrong, with what both sides held then.
type suspect struct {
	model.Difference
	wanted  uint64
	version watermark.Version
	// unseen marks one that is only found under FindUnseen or AtRisk.
	unseen bool
	// rowless marks an orphan that MySQL has no document for. The scan finds one that a pipeline drops.
	rowless bool
}

// Run compares to the end.
func (c *Comparison) Run(ctx context.Context) (err error) {
	if c.expected, err = newExpectation(ctx, c.Target); err != nil {
		return err
	}
	c.expected.everyField = c.ByField
	if c.ByField {
		defer sortFields(&c.Progress.Report)
	}
	c.seed, c.reported = maphash.MakeSeed(), time.Now()
	if err := c.takeCensus(ctx); err != nil {
		return err
	}
	if err := c.walkTable(ctx); err != nil {
		return err
	}
	if c.BeforeListing != nil {
		if err := c.BeforeListing(ctx); err != nil {
			return err
		}
	}
	if err := c.walkIndex(ctx); err != nil {
		return err
	}
	err = c.Target.EachDuplicate(ctx, c.paceUnresumable, func(ids []string) error {
		suspects, _, err := c.look(ctx, model.Page{IDs: ids})
		if err != nil {
			return err
		}
		return c.keep(ctx, slices.DeleteFunc(suspects, func(s suspect) bool { return s.rowless || s.Reason == "" }))
	})
	if err != nil {
		return err
	}
	return c.report(ctx)
}

func (c *Comparison) paceUnresumable(ctx context.Context, rows int) error {
	if c.PaceUnresumable == nil {
		return c.Pace(ctx, rows)
	}
	return c.PaceUnresumable(ctx, rows)
}

// keep adds to the suspects, and reports them unless they can wait to share a barrier.
func (c *Comparison) keep(ctx context.Context, suspects []suspect) error {
	c.suspects = append(c.suspects, suspects...)
	if c.Barrier != nil && len(c.suspects) > 0 && len(c.suspects) < maxSuspects && time.Since(c.reported) < suspectsMaxAge {
		return nil
	}
	return c.report(ctx)
}

// look returns the suspects among a page's ids, and counts those that should have a document.
func (c *Comparison) look(ctx context.Context, page model.Page) (suspects []suspect, documents int64, err error) {
	justScanned := page.Shards != nil
	err = c.expected.read(ctx, page, func(ids []string, built, wanted []model.Document) error {
		found := make([]suspect, 0, len(ids)) // it never grows, so pointers into it hold
		var stale []*model.Difference
		var staleBuilt, staleWanted []model.Document
		err := c.fetch(ctx, ids, wanted, func(i int, stored model.Stored) {
			if built[i].Unknown != "" {
				return
			}
			if wanted[i].Body != nil || wanted[i].Failure != "" {
				documents++
			}
			difference, wrong := c.expected.compareDocument(ids[i], wanted[i], stored)
			rowless := difference.Kind == model.Orphaned && built[i].Body == nil
			if justScanned && !rowless {
				c.census.noteRow(stored)
			}
			atRisk := c.AtRisk != nil && wanted[i].Body != nil && stored.Body != nil && c.AtRisk(ids[i], stored.Version)
			if wrong || atRisk || c.FindUnseen && c.expected.mayHideChange(built[i].Body, wanted[i].Body, stored.Body) {
				found = append(found, suspect{
					Difference: difference, wanted: maphash.Bytes(c.seed, built[i].Body), version: stored.Version,
					unseen: !wrong, rowless: rowless,
				})
			}
			if c.ByField && justScanned {
				c.expected.countFields(&c.Progress.Report, difference, wanted[i], stored)
			}
			if len(difference.Fields) > 0 {
				stale, staleBuilt, staleWanted = append(stale, &found[len(found)-1].Difference), append(staleBuilt, built[i]), append(staleWanted, wanted[i])
			}
		})
		if err == nil {
			err = c.expected.explain(ctx, stale, staleBuilt, staleWanted)
		}
		suspects = append(suspects, found...)
		return err
	})
	return suspects, documents, err
}

// fetch visits what the index has of each id. It gets a body only where there is one to compare it with.
func (c *Comparison) fetch(ctx context.Context, ids []string, wanted []model.Document, visit func(int, model.Stored)) error {
	var whole, bodiless side
	for i, want := range wanted {
		if want.Body != nil {
			whole.add(ids[i], i)
		} else {
			bodiless.add(ids[i], i)
		}
	}
	versions, err := retry.Value(ctx, c.Log, "read the index", func() ([]model.Stored, error) { return c.Target.FetchVersions(ctx, bodiless.ids) })
	if err != nil {
		return err
	}
	for i, stored := range versions {
		visit(bodiless.places[i], stored)
	}
	next := 0
	return c.Target.Fetch(ctx, whole.ids, func(stored model.Stored) {
		stored.Body = c.expected.embeddings.Comparable(stored.Body)
		visit(whole.places[next], stored)
		next++
	})
}

// side is some of a batch's ids, with their places in it.
type side struct {
	ids    []string
	places []int
}

func (s *side) add(id string, place int) {
	s.ids, s.places = append(s.ids, id), append(s.places, place)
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
		again, _, err := c.look(ctx, model.Page{IDs: idsOf(c.suspects)})
		if err != nil {
			return err
		}
		c.suspects = slices.DeleteFunc(again, func(s suspect) bool {
			return s.wanted != before[s.ID].wanted || s.version != before[s.ID].version
		})
	}
	if err := c.askBeforeRemoving(ctx); err != nil {
		return err
	}
	if err := c.countSuspects(ctx); err != nil {
		return err
	}
	ids := idsOf(c.suspects)
	c.suspects, c.reported = nil, time.Now()
	return c.Found(ctx, ids)
}

func (c *Comparison) askBeforeRemoving(ctx context.Context) error {
	var orphans int64
	for _, s := range c.suspects {
		if s.Kind == model.Orphaned {
			orphans++
		}
	}
	if orphans == 0 || c.BeforeRemoving == nil {
		return nil
	}
	return c.BeforeRemoving(ctx, orphans)
}

func (c *Comparison) countSuspects(ctx context.Context) (err error) {
	var uncounted map[string]bool
	if c.Uncounted != nil && len(c.suspects) > 0 {
		uncounted, err = c.Uncounted(ctx)
		if err != nil {
			return err
		}
	}
	for _, s := range c.suspects {
		if !s.unseen && !uncounted[s.ID] {
			count(&c.Progress.Report, s.Difference)
		}
	}
	return nil
}

func idsOf(suspects []suspect) []string {
	ids := make([]string, len(suspects))
	for i, s := range suspects {
		ids[i] = s.ID
	}
	return ids
}

func count(r *model.Report, d model.Difference) {
	if d.Reason != "" {
		r.Unrepairable++
	}
	ofKind := &r.Stale
	switch d.Kind {
	case model.Missing:
		ofKind = &r.Missing
	case model.Orphaned:
		ofKind = &r.Orphaned
	}
	*ofKind++
	if *ofKind <= samplesOfEachKind {
		r.Samples = append(slices.Clip(r.Samples), d) // stored copies share the old array
	}
}
