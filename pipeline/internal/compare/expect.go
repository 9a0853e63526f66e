package compare

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
)

// previewBatch is the most documents that go through a pipeline at once. One that calls a model is slow, and adds much.
const previewBatch = 100

// expectation tells what an index should give back for the documents that MySQL has.
type expectation struct {
	rules
	target    *target.Target
	pipelines []string
	// embeddings are compared by the hashes of their texts, so that no model is called.
	embeddings vector.Layout
}

func newExpectation(ctx context.Context, t *target.Target) (expectation, error) {
	storage, err := t.Storage(ctx)
	if err != nil {
		return expectation{}, err
	}
	d := t.Generation.Definition
	if d.Bookkeeping == "" { // another program's index has no hashes
		d.Unverified, d.Embeddings = slices.AppendSeq(slices.Clip(d.Unverified), maps.Keys(d.Embeddings)), nil
	}
	r := newRules(storage, d.Unverified)
	r.bookkeeping = d.Bookkeeping != ""
	embeddings, err := vector.LayoutOf(d)
	return expectation{r, t, storage.Pipelines, embeddings}, err
}

// read visits documents as MySQL has them, and as the ingest pipelines make them.
func (e expectation) read(ctx context.Context, page model.Page, visit func(ids []string, built, wanted []model.Document) error) error {
	return e.target.Read(ctx, page, func(ids []string, built []model.Document) error { return e.transform(ctx, ids, built, visit) })
}

// transform is read for documents that are built already.
func (e expectation) transform(ctx context.Context, ids []string, built []model.Document, visit func(ids []string, built, wanted []model.Document) error) error {
	e.embeddings.Expect(built)
	if len(e.pipelines) == 0 {
		return visit(ids, built, built)
	}
	for from := 0; from < len(ids); from += previewBatch {
		to := min(from+previewBatch, len(ids))
		wanted, err := e.target.Preview(ctx, e.pipelines, ids[from:to], built[from:to])
		if err != nil {
			return err
		}
		if err := visit(ids[from:to], built[from:to], wanted); err != nil {
			return err
		}
	}
	return nil
}

// explain gives a reason to each stale document that the pipelines make differently
// a second time. Writing it again would not make it equal.
func (e expectation) explain(ctx context.Context, stale []*model.Difference, built, wanted []model.Document) error {
	if len(e.pipelines) == 0 || len(stale) == 0 {
		return nil
	}
	ids := make([]string, len(stale))
	for i, d := range stale {
		ids[i] = d.ID
	}
	again, err := e.target.Preview(ctx, e.pipelines, ids, built)
	for i, second := range again {
		a, b := e.narrow(wanted[i].Body, second.Body)
		if fields := e.differingFields(nil, "", a, b); second.Body != nil && len(fields) > 0 {
			stale[i].Reason = fmt.Sprintf("the ingest pipeline makes %s differ from run to run; list that under `unverified`", strings.Join(fields, ", "))
		}
	}
	return err
}
