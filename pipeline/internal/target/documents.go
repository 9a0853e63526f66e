package target

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
)

const (
	// MaxRead is the most documents that are read at once.
	MaxRead = 2000
	// maxFetchBytes bounds an answer of the index that has several documents.
	maxFetchBytes = 8 << 20
	// Batches that were cut for their size grow back only to this many bytes.
	// Trying larger ones would waste a read each time.
	roomyBatch = 1 << 20
)

// batchLimit is the number of documents that is thought to fit in memory.
type batchLimit struct{ atomic.Int64 }

// each cuts ids into batches. read returns the bytes that a batch had.
func (l *batchLimit) each(ids []string, read func([]string) (size int, err error)) error {
	for len(ids) > 0 {
		limit := l.Load()
		batch := ids[:min(len(ids), int(limit))]
		size, err := read(batch)
		if err != nil {
			return err
		}
		if len(batch) == int(limit) && size < roomyBatch {
			l.CompareAndSwap(limit, min(MaxRead, limit+limit/16+1))
		}
		ids = ids[len(batch):]
	}
	return nil
}

// Read visits what MySQL says about a page's ids, in order, in batches that fit in memory. A page of a scan,
// which must have gone by key, is read from the shards that it names. EachDuplicate makes up for what that does not notice.
func (t *Target) Read(ctx context.Context, page model.Page, visit func([]string, []model.Document) error) error {
	done := 0
	return t.readLimit.each(page.IDs, func(batch []string) (size int, err error) {
		err = t.bisect(ctx, page.Slice(done, done+len(batch)), func(ids []string, documents []model.Document) error {
			for _, document := range documents {
				size += len(document.Body)
			}
			return visit(ids, documents)
		})
		done += len(batch)
		return size, err
	})
}

// bisect halves a batch that is too large or holds a row that breaks the query.
func (t *Target) bisect(ctx context.Context, page model.Page, visit func([]string, []model.Document) error) error {
	ids := page.IDs
	documents, err := retried(ctx, t, "read documents", ids, func() ([]model.Document, error) {
		if page.Shards == nil {
			return t.Plan.Read(ctx, ids)
		}
		return t.Plan.ReadRange(ctx, page)
	})
	tooLarge := errors.Is(err, model.ErrBatchTooLarge)
	switch {
	case err == nil:
		return visit(ids, documents)
	case !tooLarge && !model.IsError[*model.RowError](err):
		return err
	case len(ids) == 1:
		return visit(ids, []model.Document{{Failure: err.Error()}})
	}
	half := len(ids) / 2
	if tooLarge {
		t.readLimit.Store(int64(half))
	}
	if err := t.bisect(ctx, page.Slice(0, half), visit); err != nil {
		return err
	}
	return t.bisect(ctx, page.Slice(half, len(ids)), visit)
}

// Fetch visits what the index has of each id, in order, and holds one bounded batch at a time.
func (t *Target) Fetch(ctx context.Context, ids []string, visit func(model.Stored)) error {
	return t.fetchLimit.each(ids, func(batch []string) (size int, err error) {
		stored, err := retry.Value(ctx, t.log, "read the index", func() ([]model.Stored, error) { return t.FetchOnce(ctx, batch) })
		if errors.Is(err, model.ErrBatchTooLarge) {
			// The cluster builds the whole of an answer that we cut off, so few tries are best.
			t.fetchLimit.Store(int64(max(1, len(batch)/8)))
			return maxFetchBytes, t.Fetch(ctx, batch, visit)
		}
		for _, document := range stored {
			size += len(document.Body)
			visit(document)
		}
		return size, err
	})
}

// FetchOnce makes one attempt to read ids from the index. Several may be ErrBatchTooLarge.
func (t *Target) FetchOnce(ctx context.Context, ids []string) ([]model.Stored, error) {
	var maxBytes int64
	if len(ids) > 1 {
		maxBytes = maxFetchBytes
	}
	return t.fetch(ctx, ids, model.FetchOptions{MaxBytes: maxBytes})
}

// FetchVersions makes one attempt to tell which ids the index has. The bodies are empty objects.
func (t *Target) FetchVersions(ctx context.Context, ids []string) ([]model.Stored, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return t.fetch(ctx, ids, model.FetchOptions{WithoutBodies: true})
}

// Storage tells how the index alters its documents.
func (t *Target) Storage(ctx context.Context) (model.Storage, error) {
	storage, err := retry.Value(ctx, t.log, "read the index's settings", func() (model.Storage, error) { return t.cluster.Storage(ctx, t.Index) })
	if t.foreign != nil {
		storage.Pipelines = t.foreign.Pipelines
	}
	return storage, err
}

// Preview returns what the ingest pipelines that Storage named make of documents.
func (t *Target) Preview(ctx context.Context, pipelines, ids []string, documents []model.Document) ([]model.Document, error) {
	return retry.Value(ctx, t.log, "try the ingest pipelines", func() ([]model.Document, error) {
		return t.cluster.Preview(ctx, t.Index, pipelines, ids, documents)
	})
}
