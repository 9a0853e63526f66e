package vector

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	// loadPatience is how long a page of a load waits for the model. Waits for the index do not count:
	// giving up would write the page twice, and slow the index down further.
	loadPatience = 3 * time.Second
	// roomPatience is how long a load waits for an index that takes no vectors at all. No sink need be running.
	roomPatience = 30 * time.Second
)

// AttachToLoad is for a page that is read outside the lanes. It waits for a model that keeps up, so that each document
// is written once. The visitor must call published when the documents are.
func (a *Attacher) AttachToLoad(ctx context.Context, ids []string, documents []model.Document,
	visit func(ids []string, documents []model.Document, published func()) error,
) error {
	now, patience := time.Now().UnixMilli(), loadPatience
	return a.eachBatch(ctx, ids, documents, never, func(ids []string, documents []model.Document, drafts []*draft) error {
		claims := a.claimAll(ctx, drafts, patience > 0)
		began := time.Now()
		held, leftOut := a.awaitAnswers(ctx, patience, claims, drafts)
		patience -= time.Since(began)
		for i, d := range drafts {
			if d.hasText() {
				documents[i].Body = a.layout.finish(d, d.urgency(model.Origin{}), now)
			}
		}
		return visit(ids, documents, func() {
			a.Published(held)
			if leftOut {
				a.leftOut.Store(true)
			}
		})
	})
}

// claimAll returns a claim for each draft that lacks an answer. It returns none if the model is not worth waiting for.
func (a *Attacher) claimAll(ctx context.Context, drafts []*draft, patient bool) (claims []*claim) {
	lacks := func(d *draft) bool { return len(d.missing()) > 0 }
	a.embedder.mu.Lock()
	defer a.embedder.mu.Unlock()
	if !patient || !slices.ContainsFunc(drafts, lacks) || !a.awaitRoom(ctx) {
		return nil
	}
	// A batch takes its room at once, so no two pages wait for what the other holds.
	for _, d := range drafts {
		if inputs := d.missing(); len(inputs) > 0 {
			c := a.admit(d.id, inputs, model.Backfill)
			c.ready = func(*claim) { a.answered.Send() }
			claims = append(claims, c)
			a.embedder.hold(c, inputs)
		}
	}
	return claims
}

// awaitRoom is called with the lock held. It reports false once the model or the index is seen not to keep up.
func (a *Attacher) awaitRoom(ctx context.Context) bool {
	for ctx.Err() == nil && a.modelKeepsUp() {
		if a.hasRoom(model.Backfill) {
			return true
		}
		if a.fullSince.IsZero() {
			a.fullSince = time.Now()
		}
		left := roomPatience - time.Since(a.fullSince)
		if left <= 0 {
			return false
		}
		room := a.room.Next()
		a.embedder.mu.Unlock()
		_ = async.SleepUnless(ctx, min(left, loadPatience), room) // the loop sees that ctx has ended
		a.embedder.mu.Lock()
	}
	return false
}

func (a *Attacher) modelKeepsUp() bool {
	now := time.Now()
	for _, c := range a.waiting {
		if c.urgency == model.Backfill && !now.Before(c.overdue) {
			return false
		}
	}
	return a.progress().Failure == nil
}

// awaitAnswers gives drafts the answers that come in time, and returns the claims that hold those.
// The other drafts are left to wait as a lane's do, or are left out.
func (a *Attacher) awaitAnswers(ctx context.Context, patience time.Duration, claims []*claim, drafts []*draft) (held Held, leftOut bool) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	e := a.embedder
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range claims {
		for c.unanswered > 0 && ctx.Err() == nil {
			answered := a.answered.Next()
			e.mu.Unlock()
			_ = async.Await(ctx, answered) // the loop sees that ctx has ended
			e.mu.Lock()
		}
	}
	for _, c := range claims {
		switch {
		case c.unanswered == 0:
			held = append(held, c)
		case a.waiting[c.id] != nil:
			a.release(c)
		default:
			c.ready, c.overdue, a.waiting[c.id] = a.noteReady, time.Now(), c
			a.room.Send()
		}
	}
	for _, d := range drafts {
		e.recall(d, false)
		leftOut = leftOut || len(d.missing()) > 0 && a.waiting[d.id] == nil
	}
	return held, leftOut
}
