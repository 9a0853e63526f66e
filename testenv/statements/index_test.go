package statements

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
	"github.com/tidemark/tidemark/watermark"
)

// allRows is more than any lookup or scan finds.
const allRows = 1000

// explainer is what Database.Explain asks of a plan. That would connect anew for each statement.
type explainer interface {
	Queries(ctx context.Context, id string) ([]string, error)
}

// errTwoResults is for the faults of MySQL's optimiser. The index must still have one of the two.
var errTwoResults = errors.New("MySQL gives the index's documents only with fewer optimisations")

// index holds one statement's documents.
type index struct {
	randomsql.Index
	// number is its place among the seed's statements, from 1.
	number int
	// plain is db with fewer optimisations.
	db, plain *sql.DB
	plan      model.Plan
	// held are the documents in the form of Normalise, and bodies the same as they were read.
	held           map[string]string
	bodies         map[string][]byte
	reads, lookups int
	failed         bool
}

// cost is what a round of changes has cost an index.
type cost struct {
	// reconciled is why all documents were read again, or "".
	reconciled string
	// read has the ids that were read because the feed named them.
	read map[string]bool
}

// apply reads just the documents that the feed names, unless it asks for a reconcile.
func (i *index) apply(ctx context.Context, stale model.Stale, spent *cost) error {
	ids, untraced, err := i.trace(ctx, stale)
	if err != nil {
		return err
	} else if untraced != "" {
		spent.reconciled = untraced
		return i.reconcile(ctx)
	}
	for _, id := range ids {
		spent.read[id] = true
	}
	return i.read(ctx, ids)
}

// trace returns the ids that the feed names, or else why it names none.
func (i *index) trace(ctx context.Context, stale model.Stale) (ids []string, untraced string, _ error) {
	if stale.ReconcileReason != "" {
		return nil, stale.ReconcileReason, nil
	}
	ids = stale.IDs
	for _, lookup := range stale.Lookups {
		found, err := i.resolve(ctx, lookup)
		if model.IsError[*model.RowError](err) {
			return nil, "a lookup failed: " + err.Error(), nil
		} else if err != nil {
			return nil, "", err
		}
		ids = append(ids, found...)
	}
	for _, search := range stale.KeySearch {
		found, err := holders(i.bodies, search)
		if errors.Is(err, model.ErrNotSearchable) {
			return nil, err.Error(), nil
		} else if err != nil {
			return nil, "", err
		}
		ids = append(ids, found...)
	}
	return ids, "", nil
}

// resolve mostly asks as the feed does, and otherwise as a job does, a page at a time.
func (i *index) resolve(ctx context.Context, lookup model.Lookup) (ids []string, _ error) {
	const pageSize = 3
	i.lookups++
	if i.lookups%4 != 0 {
		return i.plan.Resolve(ctx, lookup, nil, allRows)
	}
	cursor := &watermark.Cursor{}
	for len(ids) < allRows {
		page, err := i.plan.Resolve(ctx, lookup, cursor, pageSize)
		ids = append(ids, page...)
		if err != nil || len(page) < pageSize {
			return ids, err
		}
		cursor.After = &watermark.Row{Key: page[len(page)-1]}
	}
	return nil, errors.New("the pages of a lookup never end")
}

func (i *index) reconcile(ctx context.Context) error {
	rows, err := i.plan.Scan(ctx, watermark.Cursor{Phase: watermark.ByKey}, allRows)
	if err != nil {
		return err
	}
	ids := slices.Collect(maps.Keys(i.held))
	for _, row := range rows {
		ids = append(ids, row.DocumentID())
	}
	return i.read(ctx, ids)
}

// batchSizes take turns, so that a document which depends on its batch shows.
var batchSizes = []int{allRows, 2, allRows, 3, allRows, 1}

func (i *index) read(ctx context.Context, ids []string) error {
	i.reads++
	for batch := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), batchSizes[i.reads%len(batchSizes)]) {
		documents, err := i.plan.Read(ctx, batch)
		if err != nil {
			return err
		}
		for at, document := range documents {
			if document.Failure != "" {
				return fmt.Errorf("%q failed: %s", batch[at], document.Failure)
			}
			i.bodies[batch[at]] = document.Body
			if document.Body == nil {
				delete(i.held, batch[at])
			} else if i.held[batch[at]], err = randomsql.Normalise(document.Body); err != nil {
				return err
			}
		}
	}
	return nil
}

// plainDocuments is the oracle's result with fewer optimisations.
func (i *index) plainDocuments(ctx context.Context) (map[string]string, error) {
	return randomsql.Index{Oracle: randomsql.Plain(i.Oracle)}.Documents(ctx, i.plain)
}

// check requires the documents to be the oracle's. A document is stale if reading it again sets it right.
func (i *index) check(ctx context.Context) error {
	expected, err := i.Documents(ctx, i.db)
	if err != nil || maps.Equal(i.held, expected) {
		return err
	}
	second, err := i.plainDocuments(ctx)
	if err != nil {
		return err
	} else if maps.Equal(i.held, second) {
		return errTwoResults
	}
	held, fault, plan := maps.Clone(i.held), "stale", i.plan.(explainer)
	if err = i.reconcile(ctx); err != nil || !maps.Equal(i.held, expected) {
		fault = "misread"
	}
	queries, unshown := plan.Queries(ctx, "1")
	return errors.Join(err, unshown, fmt.Errorf("%s: the index has\n  %v\nand MySQL gives\n  %v\nor, with fewer optimisations,\n  %v\n%v\nqueries: %s",
		fault, held, expected, second, i.plan.Dependencies(), queries))
}

// settled requires another read to give the very same bytes, lists in their order, or verify would find a difference.
func (i *index) settled(ctx context.Context) error {
	before := maps.Clone(i.bodies)
	if err := i.reconcile(ctx); err != nil {
		return err
	}
	if err := i.check(ctx); err != nil {
		return err
	}
	for id, body := range before {
		shown, held := bookkeeping.Detach(body)
		again, wanted := bookkeeping.Detach(i.bodies[id])
		if !held.Covers(wanted) {
			return fmt.Errorf("stale: the index lacks a hidden key: it has\n  %s\nand another read gives\n  %s", body, i.bodies[id])
		}
		if !bytes.Equal(shown, again) {
			return fmt.Errorf("unsettled: the index has\n  %s\nand another read gives\n  %s", body, i.bodies[id])
		}
	}
	return nil
}
