package statements

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
	"github.com/tidemark/tidemark/watermark"
)

// allRows is more than any lookup or scan finds.
const allRows = 100_000

// explainer is what Database.Explain asks of a plan. That would connect anew for each statement.
type explainer interface {
	Dependencies() []pipeline.Dependency
	Queries(id string) []string
}

// index holds one statement's documents.
type index struct {
	randomsql.Index
	db     *sql.DB
	plan   pipeline.Plan
	bodies map[string][]byte
	// expected is the oracle's last result.
	expected map[string]string
	reads    int
	failed   bool
}

// apply reads just the documents that the feed names, or all where it names none.
func (i *index) apply(ctx context.Context, stale pipeline.Stale) (reconciled bool, _ error) {
	if stale.Doubt != "" || len(stale.Holders) > 0 {
		return true, i.reconcile(ctx)
	}
	ids := stale.IDs
	for _, lookup := range stale.Lookups {
		found, err := i.plan.Resolve(ctx, lookup, nil, allRows)
		if _, untraced := errors.AsType[*pipeline.RowError](err); untraced {
			return true, i.reconcile(ctx)
		} else if err != nil {
			return false, err
		}
		ids = append(ids, found...)
	}
	return false, i.read(ctx, ids)
}

func (i *index) reconcile(ctx context.Context) error {
	rows, err := i.plan.Scan(ctx, watermark.Cursor{Phase: watermark.ByKey}, allRows)
	if err != nil {
		return err
	}
	ids := slices.Collect(maps.Keys(i.bodies))
	for _, row := range rows {
		ids = append(ids, row.DocumentID())
	}
	return i.read(ctx, ids)
}

// read takes batches of changing size, so that a document which depends on its batch shows.
func (i *index) read(ctx context.Context, ids []string) error {
	sizes := []int{allRows, 2, allRows, 3, allRows, 1}
	i.reads++
	for batch := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), sizes[i.reads%len(sizes)]) {
		documents, err := i.plan.Read(ctx, batch)
		if err != nil {
			return err
		}
		for at, document := range documents {
			if document.Failure != "" {
				return fmt.Errorf("%q failed: %s", batch[at], document.Failure)
			}
			if i.bodies[batch[at]] = document.Body; document.Body == nil {
				delete(i.bodies, batch[at])
			}
		}
	}
	return nil
}

// check requires the documents to be the oracle's. It tells one that was not read again from one that was read wrongly.
func (i *index) check(ctx context.Context) (err error) {
	if i.expected, err = i.Documents(ctx, i.db); err != nil {
		return fmt.Errorf("the oracle failed: %w", err)
	}
	difference := i.difference()
	if difference == nil {
		return nil
	}
	fault, plan := "stale", i.plan.(explainer)
	if err := i.reconcile(ctx); err != nil || i.difference() != nil {
		fault = "misread"
	}
	return fmt.Errorf("%s: %w\n%v\nqueries: %s", fault, difference, plan.Dependencies(), plan.Queries("1"))
}

func (i *index) difference() error {
	held := map[string]string{}
	for id, body := range i.bodies {
		var err error
		if held[id], err = randomsql.Normalise(body); err != nil {
			return err
		}
	}
	if !maps.Equal(held, i.expected) {
		return fmt.Errorf("the index has\n  %v\nand MySQL gives\n  %v", held, i.expected)
	}
	return nil
}

// settled requires another read to give the very same bytes, lists in their order, or verify would find a difference.
func (i *index) settled(ctx context.Context) error {
	before := maps.Clone(i.bodies)
	if err := i.reconcile(ctx); err != nil || maps.EqualFunc(before, i.bodies, bytes.Equal) {
		return err
	}
	return fmt.Errorf("unsettled: the index has\n  %s\nand another read gives\n  %s", before, i.bodies)
}
