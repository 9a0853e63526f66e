package simulation

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/watermark"
)

// topic is Kafka and its consumer group.
type topic struct {
	partitions []partition
	members    []*process
	// assignment rises with every rebalance, and incarnation when the topic is recreated.
	assignment, incarnation int
}

type partition struct {
	// records are events, and marks, which have only a version.
	records          []model.Event
	start, committed int
	// handed is the offset before which some sink has been given the records.
	handed int
	// mark is the highest one before committed.
	mark  watermark.Epoch
	owner *process
}

// Stored offsets carry the incarnation, so one of an earlier topic is recognised.
const offsetsPerIncarnation = 1 << 32

var errRevoked = errors.New("the partition was revoked")

func (w *world) rebalance() {
	members := slices.DeleteFunc(slices.Clone(w.topic.members), func(p *process) bool { return !p.running() })
	w.topic.assignment++
	for i := range w.topic.partitions {
		w.topic.partitions[i].owner = nil
		if len(members) > 0 {
			w.topic.partitions[i].owner = members[w.noise.IntN(len(members))]
		}
	}
	w.broadcast()
}

type transport struct{ *process }

func (transport) Topic() string { return "events" }

func (t transport) Ping(ctx context.Context) error { return t.call(ctx, kafka, "Ping", nothing) }

func (t transport) Open(ctx context.Context, epoch watermark.Epoch, previous model.TransportState) (_ model.Publisher, lost bool, err error) {
	p := &publisher{process: t.process, epoch: epoch}
	err = t.call(ctx, kafka, "Open", func() error {
		p.incarnation = t.topic.incarnation
		lost = len(previous.Ends) > 0 && previous.Ends[0]/offsetsPerIncarnation != int64(p.incarnation)
		p.ends = make([]int, len(t.topic.partitions))
		for i := range p.ends {
			p.add(i, model.Event{Version: epoch.First()})
		}
		t.broadcast()
		return nil
	})
	return p, lost, err
}

func (t transport) Consume(ctx context.Context, newSink func() model.Sink) error {
	var partitions int
	t.locked(func() {
		partitions, t.topic.members = len(t.topic.partitions), append(t.topic.members, t.process)
		t.rebalance()
	})
	defer t.locked(func() {
		t.topic.members = slices.DeleteFunc(t.topic.members, func(p *process) bool { return p == t.process })
		t.rebalance()
	})
	var consumers sync.WaitGroup
	for i := range partitions {
		consumers.Go(func() {
			for ctx.Err() == nil {
				if err := t.consume(ctx, i, newSink()); ctx.Err() == nil && !errors.Is(err, errRevoked) {
					t.locked(func() { t.violate("a sink gave up: %v", err) })
				}
			}
		})
	}
	consumers.Wait()
	return ctx.Err()
}

// consume serves one assignment. It hears of its end only when it next asks the broker.
func (t transport) consume(parent context.Context, number int, sink model.Sink) error {
	var assignment int
	var part *partition
	err := t.until(parent, func() bool {
		assignment, part = t.topic.assignment, &t.topic.partitions[number]
		return part.owner == t.process
	})
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	ask := func(name string, serve func()) error {
		return t.retry(ctx, name, func() error {
			if t.topic.assignment != assignment {
				cancel(errRevoked)
				return errRevoked
			}
			serve()
			return nil
		})
	}
	for err == nil {
		var events []model.Event
		var mark watermark.Epoch
		var next int
		var gap bool
		err = t.until(ctx, func() bool { return t.topic.assignment != assignment || part.committed < len(part.records) })
		if err == nil {
			err = ask("Poll", func() {
				from := max(part.committed, part.start)
				events, mark, gap = nil, part.mark, part.committed < part.start
				next = min(len(part.records), from+1+t.noise.IntN(20))
				for i, e := range part.records[from:next] {
					e.Redelivered = from+i < part.handed
					mark = max(mark, e.Version.Epoch())
					if e.Op != "" && e.Version.Epoch() == mark {
						for _, later := range part.records[from:] {
							if later.Index == e.Index && later.ID == e.ID && later.Version > e.Version {
								e.Overtaken = max(e.Overtaken, later.Version)
							}
						}
						events = append(events, e)
					}
				}
				part.handed = max(part.handed, next)
			})
		}
		if err == nil && gap {
			err = sink.ReportGap(ctx, "retention overtook the sinks")
		}
		if err == nil {
			err = sink.Apply(ctx, events, func(context.Context) error { return ask("Heartbeat", func() {}) })
		}
		if err == nil {
			err = ask("Commit", func() { part.committed, part.mark = next, mark; t.broadcast() })
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// retry repeats a request whose answer was lost, so records are duplicated.
func (p *process) retry(ctx context.Context, name string, serve func() error) error {
	return retry.Do(ctx, slog.New(slog.DiscardHandler), name, func() error { return p.call(ctx, kafka, name, serve) })
}

type publisher struct {
	*process
	epoch       watermark.Epoch
	incarnation int
	ends        []int
}

func (p *publisher) add(number int, e model.Event) {
	part := &p.topic.partitions[number]
	part.records = append(part.records, e)
	p.ends[number] = len(part.records)
}

func (p *publisher) intact() error {
	if p.incarnation != p.topic.incarnation {
		return model.ErrEventsLost
	}
	for _, part := range p.topic.partitions {
		if part.mark > p.epoch {
			return &model.EpochBehindError{Seen: part.mark}
		}
	}
	return nil
}

func (p *publisher) Publish(ctx context.Context, events []model.Event) error {
	return p.retry(ctx, "Publish", func() error {
		if err := p.intact(); err != nil {
			return err
		}
		for _, e := range events {
			p.add(model.Slot(e.ID, len(p.ends)), e)
		}
		p.broadcast()
		return nil
	})
}

func (p *publisher) behind(ends []int) (backlogs model.Backlogs) {
	for i, end := range ends {
		committed := p.topic.partitions[i].committed
		backlogs = append(backlogs, model.Backlog{Events: int64(max(0, end-committed)), Applied: int64(committed), Attended: len(p.topic.members) > 0})
	}
	return backlogs
}

func (p *publisher) LastBacklogs() (backlogs model.Backlogs) {
	p.locked(func() { backlogs = p.behind(p.ends) })
	return backlogs
}

func (p *publisher) Backlog(ctx context.Context) (model.Backlog, error) {
	return p.LastBacklogs().Sum(), p.Check(ctx)
}

func (p *publisher) Observe(_ context.Context, ends []int64) error {
	p.locked(func() {
		for i, end := range ends {
			p.ends[i] = max(p.ends[i], int(end%offsetsPerIncarnation))
		}
	})
	return nil
}

func (p *publisher) AwaitSinks(ctx context.Context) error {
	var ends []int
	p.locked(func() { ends = slices.Clone(p.ends) })
	if err := p.until(ctx, func() bool { return p.intact() != nil || p.behind(ends).Sum().Events == 0 }); err != nil {
		return err
	}
	return p.retry(ctx, "AwaitSinks", p.intact)
}

func (p *publisher) Check(ctx context.Context) error { return p.call(ctx, kafka, "Check", p.intact) }

func (p *publisher) State() (state model.TransportState) {
	p.locked(func() {
		for _, end := range p.ends {
			state.Ends = append(state.Ends, int64(p.incarnation)*offsetsPerIncarnation+int64(end))
		}
	})
	return state
}
