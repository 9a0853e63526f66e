package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

// A process's partitions share these budgets, so more of them cost little more memory.
const (
	// fetchBudget is small because kafka-go unpacks every batch of an answer into
	// 64 KiB or more: one-record batches swell some 400 times. A reader makes up
	// for it by fetching again while its sink is busy.
	fetchBudget = 64 << 10
	// readAheadBudget bounds the events that readers hold. The queues before the sinks take up to twice as much.
	readAheadBudget = 6 << 20

	maxReadAheadBytes  = 2 << 20
	maxReadAheadEvents = 2000
)

// batch is a stretch of a partition.
type batch struct {
	events []model.Event
	bytes  int
	// gap says why events before end may have been missed, or is "".
	gap string
	end position
}

// reader reads one partition ahead of its sink, and decides what each record means.
type reader struct {
	transport            *Transport
	partition            int
	fetchBytes, maxAhead int

	// These belong to run.
	decoder decoder
	// read is what has been read and not yet handed over. Its end is the place to read on from.
	read batch
	// afterGap is set from a jump until the next record, which need not fit what came before.
	afterGap bool

	filled, emptied chan struct{}

	mu    sync.Mutex
	ahead *batch
	// err is why reading has stopped. It takes effect after ahead.
	err error
}

func newReader(t *Transport, partition int, from position, sharers int) *reader {
	return &reader{
		transport: t, partition: partition, read: batch{end: from},
		fetchBytes: min(fetchBudget/sharers, fetchBudget/2), maxAhead: min(readAheadBudget/sharers, maxReadAheadBytes),
		filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1),
	}
}

// take returns all that has been read, or nil, and why nothing will follow it, or nil. A change to either signals filled.
func (r *reader) take() (*batch, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.ahead
	if b != nil {
		r.ahead = nil
		async.Notify(r.emptied)
	}
	return b, r.err
}

func (r *reader) run(ctx context.Context) {
	for {
		from := r.read.end
		err := r.transport.retry(ctx, "read from Kafka", func() error { return r.fetch(ctx) })
		r.mu.Lock()
		if r.read.end != from || r.read.gap != "" {
			r.handOver()
		}
		r.err = err
		r.mu.Unlock()
		async.Notify(r.filled)
		if err != nil {
			return
		}
		for r.full() {
			select {
			case <-r.emptied:
			case <-ctx.Done():
				return
			}
		}
	}
}

// handOver is called under mu.
func (r *reader) handOver() {
	read := r.read
	r.read = batch{end: read.end}
	if r.ahead == nil {
		r.ahead = &read
		return
	}
	r.ahead.events = append(r.ahead.events, read.events...)
	r.ahead.bytes += read.bytes
	r.ahead.gap, r.ahead.end = cmp.Or(r.ahead.gap, read.gap), read.end
}

func (r *reader) full() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ahead != nil && (r.ahead.bytes >= r.maxAhead || len(r.ahead.events) >= maxReadAheadEvents)
}

func (r *reader) fetch(ctx context.Context) error {
	from := r.read.end.offset
	end, err := r.transport.fetch(ctx, r.partition, from, r.fetchBytes, func(record *kafkago.Record) error {
		e, err := r.decoder.decode(record)
		if err != nil && !errors.Is(err, errForeign) {
			return fmt.Errorf("the record at offset %d of partition %d of Kafka topic %s: %w", record.Offset, r.partition, r.transport.Topic(), err)
		}
		if e.Op == opMark && record.Offset == from {
			if err := r.checkSameLog(ctx); err != nil {
				return err
			}
		}
		r.accept(record.Offset, e)
		return nil
	})
	switch {
	case errors.Is(err, kafkago.OffsetOutOfRange):
		return r.restart(ctx)
	case err == nil && r.read.end.offset == from && end > from:
		// Only some transaction's control records lie ahead, and the broker would not wait.
		return async.Sleep(ctx, 100*time.Millisecond)
	}
	return err
}

func (r *reader) noteGap(format string, args ...any) {
	if r.read.gap == "" {
		r.read.gap = fmt.Sprintf("Kafka partition %d ", r.partition) + fmt.Sprintf(format, args...)
	}
}

// accept moves past one record. A foreign one comes as the zero event.
func (r *reader) accept(offset int64, e model.Event) {
	at, epoch := &r.read.end, e.Version.Epoch()
	if offset != at.offset {
		r.noteGap("lacks offsets %d to %d", at.offset, offset-1)
	}
	switch {
	case e.Op == "":
		r.noteGap("has a record at offset %d that Tidemark did not write", offset)
	case epoch < at.epoch:
		// A deposed leader's. Its successor resumed from before it.
	case e.Op == opMark:
		if len(e.Body) > 0 {
			r.noteGap("was found short by a leader: %.200s", e.Body)
		}
	default:
		if epoch > at.epoch && !r.afterGap {
			r.noteGap("has an event at offset %d whose epoch's mark was never read", offset)
		}
		r.read.events = append(r.read.events, e)
		r.read.bytes += size(e)
	}
	*at = position{offset: offset + 1, epoch: max(at.epoch, epoch), last: e.Version}
	r.afterGap = false
}

// checkSameLog is for a mark that comes first in an answer. In a recreated
// topic an event gives itself away by its epoch, but a mark would be believed.
func (r *reader) checkSameLog(ctx context.Context) error {
	at := r.read.end
	if at.offset == 0 || r.afterGap {
		return nil
	}
	e, found, err := r.transport.eventAt(ctx, r.partition, at.offset-1)
	if err == nil && found && e.Version != at.last {
		r.noteGap("has another record at offset %d than the sinks last read", at.offset-1)
	}
	return err
}

// restart goes to the start of a log that does not have our offset.
func (r *reader) restart(ctx context.Context) error {
	starts, err := r.transport.logOffsets(ctx, kafkago.FirstOffset, []int{r.partition})
	if err != nil {
		return err
	}
	at, start := &r.read.end, starts[0]
	if at.offset < start {
		r.noteGap("lost offsets %d to %d before a sink had read them", at.offset, start-1)
	} else {
		r.noteGap("ends before offset %d, which the sinks had reached", at.offset)
		// If the log was only cut short, its old events would bring back deleted
		// documents. So this epoch ends here; reporting the gap starts the next.
		at.epoch++
	}
	at.offset, at.last, r.afterGap = start, 0, true
	return nil
}
