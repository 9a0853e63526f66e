package vector

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// A live generation that does not answer within donorPatience is left alone for donorRest: it may be what the rebuild is for.
const (
	donorPatience = 10 * time.Second
	donorRest     = time.Minute
)

// donor is another generation, whose vectors may serve.
type donor struct {
	*target.Target
	// restUntil is in Unix nanoseconds.
	restUntil atomic.Int64
}

// gather gives drafts the answers that cost no call: from memory, from their own index, and from the live one.
// Memory comes first, because it lets go of an answer only after the index has it.
func (a *Attacher) gather(ctx context.Context, drafts []*draft, retries func(id string) bool) error {
	a.embedder.mu.Lock()
	for _, d := range drafts {
		a.embedder.recall(d, retries(d.id))
	}
	a.embedder.mu.Unlock()
	err := fetchFor(ctx, a.own, drafts, func(d *draft, s stored) {
		d.stored = s
		d.takeFrom(s, !retries(d.id))
	})
	for err == nil && a.live != nil && time.Now().UnixNano() > a.live.restUntil.Load() {
		patient, cancel := context.WithTimeout(ctx, donorPatience)
		failure := fetchFor(patient, a.live.Target, drafts, func(d *draft, s stored) { d.takeFrom(s, !retries(d.id)) })
		cancel()
		if failure == nil {
			return nil
		}
		// An outage of the whole cluster is waited out, or it would have texts paid for again.
		if _, outage := a.own.FetchVersions(ctx, []string{drafts[0].id}); outage == nil {
			a.log.Warn("cannot read the vectors of the live generation, so texts are embedded again", "live", a.live.Index, "error", failure)
			a.live.restUntil.Store(time.Now().Add(donorRest).UnixNano())
		} else {
			err = a.own.Fetch(ctx, []string{drafts[0].id}, func(model.Stored) {})
		}
	}
	return err
}

// fetchFor visits what an index has of each draft that lacks an answer, refreshed or not.
func fetchFor(ctx context.Context, t *target.Target, drafts []*draft, visit func(*draft, stored)) error {
	drafts = lists.Filter(drafts, func(d *draft) bool { return len(d.missing()) > 0 })
	return t.Fetch(ctx, lists.Map(drafts, func(d *draft) string { return d.id }), func(document model.Stored) {
		visit(drafts[0], readStored(document.Body))
		drafts = drafts[1:]
	})
}
