// Package apply turns events into bulk writes, and lists the documents that cannot be written.
package apply

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/inbox"
	"github.com/tidemark/tidemark/pipeline/internal/lease"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

// refusalTries is how often the index may refuse a document before it is listed.
const refusalTries = 2

// Config is what the sinks of one process share.
type Config struct {
	Cluster  model.Cluster
	Store    model.Store
	Inbox    *inbox.Inbox
	Counters *Counters
	Recent   *RecentWrites
	Log      *slog.Logger
}

// Sink writes one index's events of one lane or partition.
type Sink struct {
	config   Config
	filter   func(context.Context, []model.Event) (filter, error)
	failures failureList
	sparer   *sparer
	takeover *takeover
	// shared is set if other indexes' events wait behind the sink's.
	shared bool
	// slowest is the latest request that took long to be answered, or nil.
	slowest atomic.Pointer[timing]
	// reported is the stored epoch at the latest report of a foreign version.
	reported watermark.Epoch
}

type documentKey struct{ index, id string }

// ForLane returns a sink in the leader's own process. It goes by the leader's working state.
func (c Config) ForLane(holder *lease.Holder) *Sink {
	return &Sink{config: c, failures: failureList{config: c}, sparer: newSparer(c), takeover: &takeover{}, filter: func(context.Context, []model.Event) (f filter, _ error) {
		holder.With(func(s *state.State) { f = newFilter(s.Generations(), s.LateWrites(), s.Transport(), "") })
		return f, nil
	}}
}

// batch is one call's events, across its attempts.
type batch struct {
	pending  []model.Event
	refusals map[documentKey]int
	late     lateWrites
	routed   map[string]bool
	// embedded is set if the index has embeddings.
	embedded bool
	// compared is set once the events have had their one chance to be spared. After that a request may be on its way.
	compared bool
	// advanced is when the batch began, or last had an event written.
	advanced time.Time
	// failed are to be listed. cleared were listed, and have been written.
	failed, cleared []model.Failure
}

// Apply is model.Sink's, for events of one index.
func (s *Sink) Apply(ctx context.Context, events []model.Event, stillOwner func(context.Context) error) error {
	if len(events) == 0 {
		return nil
	}
	s.failures.enter(newestEpoch(events))
	b := &batch{pending: latestOnly(events), refusals: map[documentKey]int{}, late: lateWrites{}, advanced: time.Now()}
	err := retry.Do(ctx, s.config.Log, "write to the index", func() error {
		f, err := s.filter(ctx, events)
		if err != nil {
			return err
		}
		if err = s.attempt(ctx, b, f, stillOwner); err != nil {
			s.reportRefusal(ctx, b, err)
		}
		return err
	})
	if err := cmp.Or(err, s.reportLate(ctx, b.late)); err != nil {
		return err
	}
	if err := s.refreshCleared(ctx, b, events); err != nil {
		return err
	}
	return s.failures.update(ctx, b.failed, b.cleared)
}

// refreshCleared makes documents searchable before they leave the list of failures. A wait reads
// the list after its own refresh, and would otherwise pass while searches still find the old document.
func (s *Sink) refreshCleared(ctx context.Context, b *batch, events []model.Event) error {
	if len(b.cleared) == 0 {
		return nil
	}
	index := b.cleared[0].Index
	return retry.Do(ctx, s.config.Log, "make mended documents searchable", func() error {
		f, err := s.filter(ctx, events)
		if err != nil || !f.writable[index] { // no wait passes then
			return err
		}
		return s.config.Cluster.Refresh(ctx, []string{index})
	})
}

// attempt returns an error while events are pending.
func (s *Sink) attempt(ctx context.Context, b *batch, f filter, stillOwner func(context.Context) error) error {
	b.pending = slices.DeleteFunc(b.pending, func(e model.Event) bool {
		if f.drops(e) {
			s.sparer.memory.forget(e) // an earlier attempt may yet land
		}
		return f.drops(e)
	})
	for i := range b.pending {
		if err := s.failures.load(ctx, b.pending[i].Index); err != nil {
			return err
		}
	}
	b.pending = slices.DeleteFunc(b.pending, func(e model.Event) bool {
		if e.Op == model.Fail {
			b.failed = append(b.failed, failureOf(e, string(e.Body)))
		}
		return e.Op == model.Fail
	})
	if !b.compared {
		b.compared = true
		s.sparer.spare(ctx, b, f, s.failures.has)
	}
	if len(b.pending) == 0 {
		return nil
	}
	b.routed, b.embedded = f.routed, len(f.generations[b.pending[0].Index].Definition.Embeddings) > 0
	return s.send(ctx, b, stillOwner)
}

func (s *Sink) send(ctx context.Context, b *batch, stillOwner func(context.Context) error) error {
	if err := stillOwner(ctx); err != nil {
		return err
	}
	rejections, err := s.write(ctx, b, stillOwner)
	if err != nil {
		return err
	}
	if err := s.reportForeignVersions(ctx, b.pending, rejections, stillOwner); err != nil {
		return err
	}
	if err := s.settle(b, rejections); err != nil || len(b.pending) == 0 {
		return err
	}
	return s.send(ctx, b, stillOwner) // only the deletes of dropped documents are left
}

// settle counts the events that are done with, and leaves the others pending.
func (s *Sink) settle(b *batch, rejections []model.Rejection) (cause error) {
	var again []model.Event
	written := model.Work{}
	counters := cachedCounters{all: s.config.Counters}
	for i, e := range b.pending {
		if len(rejections) == 0 || rejections[0].Item != i {
			if e.Op == model.Delete {
				counters.of(e.Index).Deleted.Add(1)
			} else {
				counters.of(e.Index).Written.Add(1)
			}
			if e.Origin != (model.Origin{}) {
				written.Add(e.Origin.Table, model.TableWork{Written: 1})
				s.sparer.memory.note(e, e.Version) // a load would only push the live changes out
			}
			if refusal := b.refusedText(e); refusal != "" {
				b.failed = append(b.failed, failureOf(e, refusal))
			} else if s.failures.has(e) {
				b.cleared = append(b.cleared, failureOf(e, ""))
			}
			continue
		}
		rejection, key := rejections[0], documentKey{e.Index, e.ID}
		rejections = rejections[1:]
		if rejection.Dropped && e.Op == model.Put {
			// The index would keep the document as it was before.
			e.Op, e.Body = model.Delete, nil
			again = append(again, e)
			continue
		}
		if rejection.Verdict == model.Refused {
			b.refusals[key]++
		}
		switch {
		case rejection.Verdict == model.Superseded:
			counters.of(e.Index).Duplicates.Add(1)
		case b.refusals[key] >= refusalTries:
			b.failed = append(b.failed, failureOf(e, rejection.Reason))
		default:
			again, cause = append(again, e), &itemsRejected{e.Index, rejection.Reason}
		}
	}
	s.config.Counters.Work.Add(b.pending[0].Index, written)
	if len(again) < len(b.pending) {
		b.advanced = time.Now()
	}
	b.pending = again
	return cause
}

// refusedText returns why a document that has been written is a failure all the same, or "".
func (b *batch) refusedText(e model.Event) string {
	if !b.embedded {
		return ""
	}
	_, entry := bookkeeping.Detach(e.Body)
	return entry.Failure()
}

// newestEpoch returns the events' highest epoch. It may not be the last event's: when Kafka
// delivers events again, a put can be replaced by a later delete, which keeps its own version.
func newestEpoch(events []model.Event) (newest watermark.Epoch) {
	for i := range events {
		newest = max(newest, events[i].Version.Epoch())
	}
	return newest
}

// latestOnly keeps each document's last event. The result is the caller's to change.
func latestOnly(events []model.Event) []model.Event {
	place := make(map[documentKey]int, len(events))
	latest := make([]model.Event, 0, len(events))
	for _, e := range events {
		key := documentKey{e.Index, e.ID}
		switch i, seen := place[key]; {
		case !seen:
			place[key] = len(latest)
			latest = append(latest, e)
		case e.Version >= latest[i].Version:
			latest[i] = overtake(latest[i], e)
		}
	}
	return latest
}
