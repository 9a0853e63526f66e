package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/watermark"
)

const stateMaxAge = time.Second

// filter says which events may be written. A write would create a retired index
// again, and the state records what else is dropped, so that a job brings it.
type filter struct {
	// writable has every generation.
	writable map[string]bool
	// routed has those whose documents may be on any shard.
	routed map[string]bool
	since  watermark.Epoch

	generations map[string]*model.Generation
	lateWrites  []model.LateWrites
}

// newFilter is for a sink whose events come through topic, or with "" through none.
func newFilter(generations []model.Generation, late []model.LateWrites, transport model.TransportState, topic string) filter {
	f := filter{writable: map[string]bool{}, routed: map[string]bool{}, since: transport.Since, generations: map[string]*model.Generation{}, lateWrites: late}
	for i := range generations {
		g := &generations[i]
		index := g.Index()
		f.generations[index] = g
		f.writable[index] = g.Paused == "" && !g.Skipped && transport.Topic == topic
		if g.Definition.Routed() {
			f.routed[index] = true
		}
	}
	return f
}

func (f filter) drops(e model.Event) bool { return !f.writable[e.Index] || e.Version.Epoch() < f.since }

// hasOther reports whether some other index may be written.
func (f filter) hasOther(index string) bool {
	for other, writable := range f.writable {
		if writable && other != index {
			return true
		}
	}
	return false
}

// storedFilter keeps a filter from the stored state for a moment. It never lets a
// kept one drop an event: a leader adds generations after it has stored its epoch.
func (c Config) storedFilter(topic string) func(context.Context, []model.Event) (filter, error) {
	loading := semaphore.NewWeighted(1) // the sinks of a partition share what is kept
	var kept filter
	var keptEpoch watermark.Epoch
	var loaded time.Time
	return func(ctx context.Context, events []model.Event) (filter, error) {
		if err := loading.Acquire(ctx, 1); err != nil {
			return filter{}, err
		}
		defer loading.Release(1)
		epoch := newestEpoch(events)
		if epoch <= keptEpoch && time.Since(loaded) < stateMaxAge && !slices.ContainsFunc(events, kept.drops) {
			return kept, nil
		}
		doc, _, err := c.Store.State().Load(ctx)
		if err != nil {
			return filter{}, err
		}
		if doc.Epoch < epoch {
			if state.Alive(doc.Lease) {
				if err := c.Inbox.ReportLoss(ctx, "Kafka holds events from a later epoch than the leader's", epoch); err != nil {
					return filter{}, err
				}
			}
			return filter{}, fmt.Errorf("the stored state is older than an event of epoch %d; waiting for a leader to renew it", epoch)
		}
		kept, keptEpoch, loaded = newFilter(doc.Generations, doc.LateWrites, doc.Transport, topic), doc.Epoch, time.Now()
		return kept, nil
	}
}
