package flow

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
)

var urgencies = []model.Urgency{model.Urgent, model.Backfill}

// pendingPage is ids that the index has as pending.
type pendingPage struct {
	ids     []string
	receipt *receipt
}

// AttachVectors gives the lanes of some targets the step that embeddings need. It is called before Start.
func (ls *Lanes) AttachVectors(attachers map[*target.Target]*vector.Attacher) {
	for t, a := range attachers {
		q := ls.queues[t]
		q.vectors, q.pending = a, map[model.Urgency]chan pendingPage{}
		for _, urgency := range urgencies {
			q.pending[urgency] = make(chan pendingPage, 1) // a sweep has one page out at a time
		}
	}
}

func (ls *Lanes) startVectors(ctx context.Context, group *errgroup.Group, q *queue) {
	group.Go(func() error {
		defer q.vectors.Close()
		return q.vectors.ReleaseApplied(ctx, ls.outlet.AwaitSinks)
	})
	group.Go(func() error { return q.deliverVectors(ctx) })
	for _, urgency := range urgencies {
		group.Go(func() error { return q.resumePending(ctx, urgency) })
	}
}

// deliverVectors has the lanes read each document again whose texts are answered, so a vector never lands beside
// a later text unmarked. It deletes nothing: that is for a logged change, or for a job with its guard.
func (q *queue) deliverVectors(ctx context.Context) error {
	for {
		held, err := q.vectors.Ready(ctx)
		if err != nil {
			return err
		}
		r := newReceipt(func() { q.vectors.Published(held) })
		for _, urgency := range urgencies {
			origin := model.Origin{Vectors: model.VectorWork{Urgency: urgency}}
			for slot, ids := range q.split(held.IDs(urgency)) {
				q.lanes[slot].addPage(page{ids: ids, origin: origin, filling: true, receipt: r})
			}
		}
		r.release()
	}
}

// resumePending reads the texts of a sweep's pages outside the lanes, since it waits for room at the embedder.
func (q *queue) resumePending(ctx context.Context, urgency model.Urgency) error {
	for {
		select {
		case p := <-q.pending[urgency]:
			err := q.target.Read(ctx, model.Page{IDs: q.vectors.Unclaimed(p.ids)}, func(ids []string, documents []model.Document) error {
				return q.vectors.Resume(ctx, ids, documents, urgency)
			})
			if err != nil {
				return err
			}
			p.receipt.release()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// withVectors visits a lane's documents as they are to be written.
func (q *queue) withVectors(ctx context.Context, originOf func(id string) model.Origin, visit func([]string, []model.Document) error) func([]string, []model.Document) error {
	if q.vectors == nil {
		return visit
	}
	return func(ids []string, documents []model.Document) error {
		return q.vectors.Attach(ctx, ids, documents, originOf, visit)
	}
}

// withLoadVectors does the same for a scanned page. The visitor calls published when the documents are.
func (q *queue) withLoadVectors(ctx context.Context, visit func(ids []string, documents []model.Document, published func()) error) func([]string, []model.Document) error {
	return func(ids []string, documents []model.Document) error {
		if q.vectors == nil {
			return visit(ids, documents, func() {})
		}
		return q.vectors.AttachToLoad(ctx, ids, documents, visit)
	}
}
