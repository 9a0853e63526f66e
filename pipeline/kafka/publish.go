package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/watermark"
)

const (
	// batchBytes fits a stock topic's max.message.bytes even if nothing compresses.
	batchBytes = 900 << 10
	// A broker hangs up on a request past 100 MiB, which looks like an outage.
	maxRecordBytes = 64 << 20
	// shortReason is what is left of a failure's reason when it is too large itself.
	shortReason = 256
)

// publisher implements model.Publisher for one epoch.
type publisher struct {
	// created is set if the pipeline created the topic.
	created   bool
	transport *Transport
	epoch     watermark.Epoch
	opened    time.Time
	// partitions are those in use. They are fixed once Open returns.
	partitions []*partition

	mu sync.Mutex
	// lost stays set: nothing that this publisher says afterwards can be trusted.
	lost error
	// polled is when the latest answer about the sinks was asked for.
	polled time.Time
	// checkedEnds are the ends at the last Check that saw added partitions.
	checkedEnds []int64
}

type partition struct {
	id int
	// writing is held through all the tries of a batch, which keeps the order.
	writing *semaphore.Weighted
	// start is the log's first offset at Open, and mark that of this epoch's mark.
	start, mark int64
	// end follows the last acknowledged record.
	end atomic.Int64
	// applied is the sinks' next offset, under the publisher's mu. It passes
	// mark only on the word of a sink that has seen this epoch.
	applied int64
}

func (p *publisher) State() model.TransportState {
	return model.TransportState{Topic: p.transport.Topic(), Ends: p.ends(), Created: p.created}
}

func (p *publisher) Observe(ctx context.Context, ends []int64) error {
	for i, part := range p.partitions[:min(len(ends), len(p.partitions))] {
		if ends[i] <= part.end.Load() {
			continue
		}
		// A batch on its way may have an offset below the other's end, which would pass for a loss.
		if err := part.writing.Acquire(ctx, 1); err != nil {
			return err
		}
		part.end.Store(max(part.end.Load(), ends[i]))
		part.writing.Release(1)
	}
	return nil
}

func (p *publisher) ends() []int64 {
	ends := make([]int64, len(p.partitions))
	for i, part := range p.partitions {
		ends[i] = part.end.Load()
	}
	return ends
}

func (p *publisher) lose(reason string) error {
	return p.fail(fmt.Errorf("%w: %s", model.ErrEventsLost, reason))
}

func (p *publisher) fail(loss error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lost == nil {
		p.lost = loss
	}
	return p.lost
}

func (p *publisher) loss() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost
}

func (p *publisher) Publish(ctx context.Context, events []model.Event) error {
	if len(events) == 0 {
		return nil
	}
	// With as many partitions as lanes, a lane's events all take one of them.
	count := len(p.partitions)
	slot, run := model.Slot(events[0].ID, count), 1
	for run < len(events) && model.Slot(events[run].ID, count) == slot {
		run++
	}
	if run == len(events) {
		return p.write(ctx, p.partitions[slot], events)
	}
	shares := make([][]model.Event, count)
	for _, e := range events {
		slot := model.Slot(e.ID, count)
		shares[slot] = append(shares[slot], e)
	}
	writes, ctx := errgroup.WithContext(ctx)
	for slot, share := range shares {
		if len(share) > 0 {
			writes.Go(func() error { return p.write(ctx, p.partitions[slot], share) })
		}
	}
	return writes.Wait()
}

// write appends events to a partition, in order.
func (p *publisher) write(ctx context.Context, part *partition, events []model.Event) error {
	if err := part.writing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer part.writing.Release(1)
	for len(events) > 0 {
		n, bytes := 1, size(events[0])
		for ; n < len(events) && bytes+size(events[n]) <= batchBytes; n++ {
			bytes += size(events[n])
		}
		if err := p.writeToFit(ctx, part, events[:n]); err != nil {
			return err
		}
		events = events[n:]
	}
	return nil
}

// writeToFit halves a batch until the broker takes it. Only the broker can
// tell, because its limit applies after compression.
func (p *publisher) writeToFit(ctx context.Context, part *partition, batch []model.Event) error {
	first := batch[0]
	if size(first) <= maxRecordBytes {
		if err := p.produce(ctx, part, batch); !errors.Is(err, model.ErrBatchTooLarge) {
			return err
		}
	}
	switch half := len(batch) / 2; {
	case half > 0:
		if err := p.writeToFit(ctx, part, batch[:half]); err != nil {
			return err
		}
		return p.writeToFit(ctx, part, batch[half:])
	case first.Op == model.Put && size(first) > maxRecordBytes:
		first.Body = fmt.Appendf(nil, "the document is too large for Kafka (%d bytes, of at most %d); leave out large columns", len(first.Body), maxRecordBytes)
	case first.Op == model.Put:
		first.Body = fmt.Appendf(nil, "the document is too large for Kafka (%d bytes); raise the topic's max.message.bytes, or leave out large columns", len(first.Body))
	case first.Op == model.Fail && len(first.Body) > shortReason:
		first.Body = []byte(strings.ToValidUTF8(string(first.Body[:shortReason]), ""))
	default:
		return model.Misconfigured("kafka.topic", "topic %s refuses a record of %d bytes; raise its max.message.bytes", p.transport.Topic(), size(first))
	}
	first.Op = model.Fail
	return p.writeToFit(ctx, part, []model.Event{first})
}

// produce sends one batch until it is acknowledged. A try whose answer was
// lost leaves a duplicate, which its versions make harmless.
func (p *publisher) produce(ctx context.Context, part *partition, batch []model.Event) error {
	t := p.transport
	var base int64
	err := t.retry(ctx, "publish to Kafka", func() error {
		if err := p.loss(); err != nil {
			return err
		}
		res, err := t.client.Produce(ctx, &kafkago.ProduceRequest{
			Topic: t.Topic(), Partition: part.id, RequiredAcks: kafkago.RequireAll,
			Compression: codecs[t.options.Compression], Records: &encoder{events: batch},
		})
		if err == nil {
			base, err = res.BaseOffset, res.Error
		}
		if isAny(err, kafkago.MessageSizeTooLarge, kafkago.RecordListTooLarge) {
			return model.ErrBatchTooLarge
		}
		if part.mark < 0 && unknownPartition(err) && p.justCreated() {
			return err
		}
		return p.lossBehind(ctx, err)
	})
	if err != nil {
		return err
	}
	switch end := part.end.Load(); {
	case base < end:
		return p.lose(fmt.Sprintf("partition %d ended at offset %d and now ends at %d", part.id, end, base))
	case base > end && part.mark >= 0:
		// A duplicate or a deposed leader's events, unless it is another log.
		if err := p.checkMark(ctx, part); err != nil {
			return err
		}
	}
	part.end.Store(base + int64(len(batch)))
	return nil
}

// justCreated is true while some brokers may not have heard of a new topic.
func (p *publisher) justCreated() bool { return time.Since(p.opened) < settleTime }

func (p *publisher) checkMark(ctx context.Context, part *partition) error {
	return p.transport.retry(ctx, "read from Kafka", func() error {
		e, found, err := p.transport.eventAt(ctx, part.id, part.mark)
		if err == nil && found && (e.Op != opMark || e.Version != p.epoch.First()) {
			return p.lose(fmt.Sprintf("partition %d no longer has this leader's mark at offset %d", part.id, part.mark))
		}
		return p.lossBehind(ctx, err)
	})
}

// lossBehind returns ErrEventsLost if err comes of a partition that has gone, or else err.
func (p *publisher) lossBehind(ctx context.Context, err error) error {
	if !unknownPartition(err) {
		return err
	}
	l, layoutErr := p.transport.freshLayout(ctx)
	if layoutErr == nil && l.partitions < len(p.partitions) {
		return p.lose(fmt.Sprintf("topic %s had %s and now has %d", p.transport.Topic(), plural.Of(len(p.partitions), "partition"), l.partitions))
	}
	return errors.Join(err, layoutErr)
}
