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
	// room signals that a claim was published or released.
	room *async.Broadcast
}

func newClaims(capacity int) claims {
	return claims{
		capacity: capacity, all: map[*claim]struct{}{}, bytes: map[model.Urgency]int{}, waiting: map[string]*claim{},
		anyReady: make(chan struct{}, 1), anyPublished: make(chan struct{}, 1), room: &async.Broadcast{},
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

// admit returns a claim with no texts yet, or nil if there is no room. One document always fits, however large.
func (a *Attacher) admit(id string, inputs []input, urgency model.Urgency) *claim {
	if a.bytes[urgency] >= a.capacity {
		return nil
	}
	c := &claim{id: id, urgency: urgency, size: bytesPerText, ready: a.noteReady}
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
	inputs := d.missing()
	c := a.admit(d.id, inputs, urgency)
	if c != nil {
		a.waiting[d.id] = c
		a.embedder.hold(c, inputs)
	}
	return c != nil
}

// embedBefore gives drafts the answers that come before the deadline, and returns the claims that hold those.
// The other drafts are left to wait as a lane's do, or are left out.
func (a *Attacher) embedBefore(ctx context.Context, deadline time.Time, drafts []*draft) (held Held, leftOut bool) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	e, answered := a.embedder, make(chan struct{}, 1)
	e.mu.Lock()
	defer e.mu.Unlock()
	await := func(signal <-chan struct{}) {
		e.mu.Unlock()
		defer e.mu.Lock()
		_ = async.Await(ctx, signal) // the loops see that ctx has ended
	}
	// Documents that wait with no page show that the model does not keep up.
	keepsUp := func() bool { return ctx.Err() == nil && a.progress().Failure == nil && !a.backfillWaits() }
	var claims []*claim
	if keepsUp() {
		for _, d := range drafts {
			if len(d.missing()) == 0 {
				continue
			}
			for a.bytes[model.Backfill] >= a.capacity && keepsUp() {
				await(a.room.Next())
			}
			inputs := d.missing()
			c := a.admit(d.id, inputs, model.Backfill)
			if c == nil {
				break
			}
			c.ready = func(*claim) { async.Notify(answered) }
			claims = append(claims, c)
			e.hold(c, inputs)
		}
	}
	for _, c := range claims {
		for c.unanswered > 0 && ctx.Err() == nil {
			await(answered)
		}
	}
	for _, c := range claims {
		switch {
		case c.unanswered == 0:
			held = append(held, c)
		case a.waiting[c.id] != nil:
			a.release(c)
		default:
			c.ready, a.waiting[c.id] = a.noteReady, c
		}
	}
	for _, d := range drafts {
		e.recall(d, false)
		leftOut = leftOut || len(d.missing()) > 0 && a.waiting[d.id] == nil
	}
	return held, leftOut
}

func (a *Attacher) backfillWaits() bool {
	for _, c := range a.waiting {
		if c.urgency == model.Backfill {
			return true
		}
	}
	return false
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
