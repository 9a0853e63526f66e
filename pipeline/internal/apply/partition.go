package apply

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

// indexesAtOnce is how many indexes a partition writes side by side, unless those are all stuck.
const indexesAtOnce = 8

// Partition implements model.Sink for one of Kafka's partitions. It gives each index a Sink, and so
// requests of its own: one that gets no answer then holds no other index's documents, and shows whose fault it is.
type Partition struct {
	config   Config
	filter   func(context.Context, []model.Event) (filter, error)
	takeover takeover
	turns    *async.Turns

	mu      sync.Mutex
	indexes map[string]indexSink
	// lostAt is when events were last lost. An earlier sink may have had one of them on its way.
	lostAt time.Time
	// begun is set once it is known whether an earlier sink has reported a loss.
	begun bool
}

type indexSink struct {
	*Sink
	spare async.Spare
}

// ForPartition returns a sink for the events of a topic. It goes by the stored state.
func (c Config) ForPartition(topic string) *Partition {
	return &Partition{config: c, filter: c.storedFilter(topic), turns: async.NewTurns(indexesAtOnce), indexes: map[string]indexSink{}}
}

func (p *Partition) sinkOf(index string) indexSink {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, exists := p.indexes[index]; !exists {
		sink := &Sink{config: p.config, filter: p.filter, failures: failureList{config: p.config}, sparer: newSparer(p.config), takeover: &p.takeover, shared: true}
		p.indexes[index] = indexSink{sink, async.NewSpare()}
	}
	return p.indexes[index]
}

// Apply implements model.Sink.
func (p *Partition) Apply(ctx context.Context, events []model.Event, stillOwner func(context.Context) error) error {
	inDoubt, err := p.inDoubt(ctx)
	if err != nil {
		return err
	}
	var order []string
	byIndex := map[string][]model.Event{}
	for _, e := range events {
		if inDoubt {
			e.Origin.Sparing = model.SpareNone
		}
		if byIndex[e.Index] == nil {
			order = append(order, e.Index)
		}
		byIndex[e.Index] = append(byIndex[e.Index], e)
	}
	// Not errgroup's context: it ends with the call, which a request that gets no answer must outlast.
	var writes errgroup.Group
	for _, index := range order {
		sink := p.sinkOf(index)
		writes.Go(func() error {
			end, err := p.turns.Take(ctx, sink.spare, nil)
			if err != nil {
				return err
			}
			defer end()
			return sink.Apply(ctx, byIndex[index], stillOwner)
		})
	}
	return writes.Wait()
}

// inDoubt reports whether a write that nobody can name may still be on its way.
func (p *Partition) inDoubt(ctx context.Context) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.begin(ctx)
	return time.Since(p.lostAt) < model.LateWriteLimit, err
}

// begin looks for a loss that the state does not show yet. A report leaves the inbox only once the state has it.
func (p *Partition) begin(ctx context.Context) error {
	if p.begun {
		return nil
	}
	requests, err := p.config.Inbox.Requests(ctx)
	if slices.ContainsFunc(requests, func(r model.Request) bool { return r.Action == model.AskReconcile }) {
		p.lostAt = time.Now()
	}
	p.begun = err == nil
	return err
}

// ReportGap implements model.Sink.
func (p *Partition) ReportGap(ctx context.Context, reason string) error {
	p.mu.Lock()
	p.lostAt = time.Now()
	p.mu.Unlock()
	return p.config.Inbox.ReportLoss(ctx, reason, 0)
}

// ExpectLateWrites implements model.Sink.
func (p *Partition) ExpectLateWrites() { p.takeover.begin() }
