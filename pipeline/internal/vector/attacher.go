package vector

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// maxBatchBytes bounds the vectors of the documents that are finished at once.
const maxBatchBytes = 1 << 20

// Attacher gives one generation's documents their vectors during a term.
type Attacher struct {
	embedder *Embedder
	layout   Layout
	own      *target.Target
	// live is the generation that has the alias, or nil if that is own or has no vector that could serve.
	live *donor
	log  *slog.Logger

	claims
	// leftOut is set when a document is written as pending with no claim, so that only the index knows of it.
	leftOut atomic.Bool
}

// Attachers returns one for each of the targets that has embeddings. generations are all that may lend vectors.
func (e *Embedder) Attachers(targets target.Set, generations []model.Generation, cluster model.DocumentReader) (map[*target.Target]*Attacher, error) {
	all := map[*target.Target]*Attacher{}
	for _, t := range targets {
		layout, err := LayoutOf(t.Generation.Definition)
		if err != nil {
			return nil, err
		} else if len(layout) == 0 {
			continue
		}
		a := &Attacher{embedder: e, layout: layout, own: t, log: e.log.With("index", t.Index)}
		for _, g := range generations {
			if g.Alias == t.Generation.Alias && g.Role == model.Live && g.Index() != t.Index && layout.sharesModelWith(g.Definition) {
				a.live = &donor{Target: target.New(g, nil, cluster, 0, e.log)}
			}
		}
		all[t] = a
	}
	for _, a := range all {
		a.claims = newClaims(max(minClaimedBytes, maxClaimedBytes/len(all)))
	}
	return all, nil
}

func (l Layout) sharesModelWith(d model.Definition) bool {
	for _, other := range d.Embeddings {
		for _, field := range l {
			if field.Model == other.Model && field.Dimensions == other.Dimensions {
				return true
			}
		}
	}
	return false
}

// eachBatch visits the drafts of documents, with the answers that are at hand, in batches whose vectors fit in memory.
// The visitor gets a copy of the documents, to change.
func (a *Attacher) eachBatch(ctx context.Context, ids []string, documents []model.Document, retries func(id string) bool,
	visit func(ids []string, documents []model.Document, drafts []*draft) error,
) error {
	for len(ids) > 0 {
		var drafts []*draft
		var batch []model.Document
		vectorBytes := bytesPerNumber * a.longestVector()
		for size := 0; len(batch) < len(ids) && size < maxBatchBytes; {
			document := documents[len(batch)]
			d, err := a.layout.draft(ids[len(batch)], document.Body)
			if err != nil {
				document = model.Document{Failure: err.Error()}
			}
			drafts, batch, size = append(drafts, d), append(batch, document), size+d.countTexts()*vectorBytes
		}
		if err := a.gather(ctx, drafts, retries); err != nil {
			return err
		}
		if err := visit(ids[:len(batch)], batch, drafts); err != nil {
			return err
		}
		ids, documents = ids[len(batch):], documents[len(batch):]
	}
	return nil
}

func (a *Attacher) longestVector() (length int) {
	a.embedder.mu.Lock()
	defer a.embedder.mu.Unlock()
	for _, field := range a.layout {
		length = max(length, a.embedder.queueOf(field.EmbeddingModel).length)
	}
	return length
}

func never(string) bool { return false }

// Attach is for a lane, and never waits for the model. Each document that it marks as pending comes out of Ready
// once its texts are answered, unless there is no room for it.
func (a *Attacher) Attach(ctx context.Context, ids []string, documents []model.Document, originOf func(id string) model.Origin,
	visit func([]string, []model.Document) error,
) error {
	// A barrier relies on a mark's time being from before the index was asked.
	now := time.Now().UnixMilli()
	retries := func(id string) bool { return originOf(id).Vectors.Retry }
	return a.eachBatch(ctx, ids, documents, retries, func(ids []string, documents []model.Document, drafts []*draft) error {
		urgencies := make([]model.Urgency, len(drafts))
		leftOut := false
		a.embedder.mu.Lock()
		for i, d := range drafts {
			urgencies[i] = d.urgency(originOf(d.id))
			leftOut = !a.replaceClaim(d, urgencies[i]) || leftOut
		}
		a.embedder.mu.Unlock()
		for i, d := range drafts {
			if d.hasText() {
				documents[i].Body = a.layout.finish(d, urgencies[i], now)
			}
		}
		err := visit(ids, documents)
		if leftOut {
			a.leftOut.Store(true)
		}
		return err
	})
}

// urgency stays as it was while the texts do, so a change of every price does not make a whole load urgent.
func (d *draft) urgency(origin model.Origin) model.Urgency {
	was := d.stored.entry
	switch unchanged := was.Pending != 0 && was.Vectors.Texts == d.entry.Vectors.Texts; {
	case unchanged && was.Backfill == 0:
		return model.Urgent
	case origin.Vectors.Urgency != "":
		return origin.Vectors.Urgency
	case unchanged, origin.Sparing == model.SpareNone:
		return model.Backfill
	}
	return model.Urgent
}

// Resume is for documents that the index has as pending. It waits for room, and each then comes out of Ready.
func (a *Attacher) Resume(ctx context.Context, ids []string, documents []model.Document, urgency model.Urgency) error {
	return a.eachBatch(ctx, ids, documents, never, func(_ []string, _ []model.Document, drafts []*draft) error {
		for _, d := range drafts {
			for {
				room := a.room.Next()
				if a.resume(d, urgency) {
					break
				}
				if err := async.Await(ctx, room); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Unclaimed returns the ids that do not wait for the model in this process.
func (a *Attacher) Unclaimed(ids []string) []string {
	a.embedder.mu.Lock()
	defer a.embedder.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return a.waiting[id] != nil })
}

// TakeLeftOut reports whether pending documents have been published with no claim since the last call.
func (a *Attacher) TakeLeftOut() bool { return a.leftOut.Swap(false) }

// Progress is how a generation's models fare in one process.
type Progress struct {
	// Waiting is set if documents wait for them.
	Waiting bool
	// Answered is when one last answered.
	Answered time.Time
	// Failure is the error of one whose calls have failed since FailingSince.
	Failure      error
	FailingSince time.Time
}

// Progress describes the present.
func (a *Attacher) Progress() Progress {
	a.embedder.mu.Lock()
	defer a.embedder.mu.Unlock()
	return a.progress()
}

func (a *Attacher) progress() Progress {
	p := Progress{Waiting: len(a.waiting) > 0}
	for _, field := range a.layout {
		q := a.embedder.queueOf(field.EmbeddingModel)
		if q.answered.After(p.Answered) {
			p.Answered = q.answered
		}
		if q.failure != nil && q.callers > 0 { // with nothing to send, nothing would tell that it is over
			p.Failure, p.FailingSince = q.failure, q.failingSince
		}
	}
	return p
}
