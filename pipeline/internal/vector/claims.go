package vector

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

// The claims of each urgency may take so much memory. Many generations get less each, down to minClaimedBytes.
const (
	maxClaimedBytes = 12 << 20
	minClaimedBytes = 256 << 10
)

// claims are one generation's. Each waits for the model, then for its lane, and then for the index to take the write.
// Each generation has room of its own, so one whose model is gone holds up no other.
type claims struct {
	capacity int
	// all has every claim that is not released, and bytes their sizes.
	all   map[*claim]struct{}
	bytes map[model.Urgency]int
	// waiting has those that wait for the model, by id, but for those that a page of a load waits for.
	waiting map[string]*claim
	// ready wait for their lanes, and published for the index.
	ready, published       []*claim
	anyReady, anyPublished chan struct{}
	// room signals that a claim was published or released, or that a page gave up on one.
	room *async.Broadcast
	// answered signals that a claim for which a page waits has its answers.
	answered *async.Broadcast
	// fullSince is when a load first found no room, if none has been made since.
	fullSince time.Time
}

func newClaims(capacity int) claims {
	return claims{
		capacity: capacity, all: map[*claim]struct{}{}, bytes: map[model.Urgency]int{}, waiting: map[string]*claim{},
		anyReady: make(chan struct{}, 1), anyPublished: make(chan struct{}, 1), room: &async.Broadcast{}, answered: &async.Broadcast{},
	}
}

// Held is claims whose answers must stay in memory until the index has them.
type Held []*claim

// IDs returns the ids of those with an urgency.
func (h Held) IDs(urgency model.Urgency) (ids []string) {
	for _, c := range h {
		if c.urgency == urgency {
			ids = append(ids, c.id)
		}
	}
	return ids
}

// hasRoom lets in one more document, or one batch of a load, however large.
func (a *Attacher) hasRoom(urgency model.Urgency) bool { return a.bytes[urgency] < a.capacity }

// admit returns a claim with no texts yet.
func (a *Attacher) admit(id string, inputs []input, urgency model.Urgency) *claim {
	c := &claim{id: id, urgency: urgency, size: bytesPerText, ready: a.noteReady, overdue: time.Now().Add(loadPatience)}
	for _, in := range inputs {
		c.size += bytesPerText + len(in.text) + 4*a.embedder.queueOf(in.model).length
	}
	a.all[c] = struct{}{}
	a.bytes[urgency] += c.size
	return c
}

func (a *Attacher) noteReady(c *claim) {
	if a.waiting[c.id] == c {
		delete(a.waiting, c.id)
	}
	a.ready = append(a.ready, c)
	async.Notify(a.anyReady)
}

func (a *Attacher) release(c *claim) {
	if _, held := a.all[c]; !held {
		return
	}
	delete(a.all, c)
	if a.waiting[c.id] == c {
		delete(a.waiting, c.id)
	}
	a.bytes[c.urgency] -= c.size
	if c.urgency == model.Backfill {
		a.fullSince = time.Time{}
	}
	a.embedder.release(c)
	a.room.Send()
}

// replaceClaim makes a lane's draft the one that its id waits for. It reports false if there is no room.
func (a *Attacher) replaceClaim(d *draft, urgency model.Urgency) bool {
	earlier := a.waiting[d.id]
	if earlier != nil {
		defer a.release(earlier) // last, so that the texts that both need keep their places
	}
	if len(d.missing()) == 0 {
		return true
	}
	if earlier != nil && earlier.urgency == model.Urgent {
		urgency = model.Urgent
	}
	return a.claimFor(d, urgency)
}

// resume reports false if there is no room. It leaves a lane's claim alone, which may be for a later text.
func (a *Attacher) resume(d *draft, urgency model.Urgency) bool {
	a.embedder.mu.Lock()
	defer a.embedder.mu.Unlock()
	finished := d.stored.entry.Pending == 0 && d.stored.entry.Vectors.Texts != 0 && len(d.missing()) == 0
	return finished || a.waiting[d.id] != nil || a.claimFor(d, urgency)
}

func (a *Attacher) claimFor(d *draft, urgency model.Urgency) bool {
	if !a.hasRoom(urgency) {
		return false
	}
	inputs := d.missing()
	c := a.admit(d.id, inputs, urgency)
	a.waiting[d.id] = c
	a.embedder.hold(c, inputs)
	return true
}

// Ready waits for documents whose texts are answered. The caller has their lanes read them again, and then calls Published.
func (a *Attacher) Ready(ctx context.Context) (Held, error) { return a.next(ctx, a.anyReady, &a.ready) }

// Published says that the documents of some claims are on their way to the index.
func (a *Attacher) Published(held Held) {
	if len(held) == 0 {
		return
	}
	a.embedder.mu.Lock()
	defer a.embedder.mu.Unlock()
	for _, c := range held {
		c.published = true
	}
	a.published = append(a.published, held...)
	a.room.Send()
	async.Notify(a.anyPublished)
}

// AwaitPublished returns once each claim that there is now is published, or has given way to a later one.
func (a *Attacher) AwaitPublished(ctx context.Context) error {
	a.embedder.mu.Lock()
	open := slices.Collect(maps.Keys(a.all))
	for {
		changed := a.room.Next()
		open = slices.DeleteFunc(open, func(c *claim) bool {
			_, held := a.all[c]
			return c.published || !held
		})
		a.embedder.mu.Unlock()
		if len(open) == 0 {
			return nil
		}
		if err := async.Await(ctx, changed); err != nil {
			return err
		}
		a.embedder.mu.Lock()
	}
}

func (a *Attacher) next(ctx context.Context, signal <-chan struct{}, from *[]*claim) (taken Held, _ error) {
	if err := async.Await(ctx, signal); err != nil {
		return nil, err
	}
	a.embedder.mu.Lock()
	defer a.embedder.mu.Unlock()
	taken, *from = *from, nil
	return taken, nil
}

// ReleaseApplied releases published claims once awaitSinks has passed, until ctx ends.
// Until then a vector may be nowhere but in Kafka, where the document's next change could not find it.
func (a *Attacher) ReleaseApplied(ctx context.Context, awaitSinks func(context.Context) error) error {
	for {
		held, err := a.next(ctx, a.anyPublished, &a.published)
		if err == nil {
			err = awaitSinks(ctx)
		}
		if err != nil {
			return err
		}
		a.embedder.mu.Lock()
		for _, c := range held {
			a.release(c)
		}
		a.embedder.mu.Unlock()
	}
}

// Close releases every claim, and admits no more.
func (a *Attacher) Close() {
	a.embedder.mu.Lock()
	defer a.embedder.mu.Unlock()
	a.capacity = 0
	for c := range a.all {
		a.release(c)
	}
}
