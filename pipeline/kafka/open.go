package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/watermark"
)

// growPatience is how long a new leader holds back its events so that the
// sinks can empty the partitions, before it does without the added ones.
const growPatience = 3 * time.Second

// Open implements model.Transport.
func (t *Transport) Open(ctx context.Context, epoch watermark.Epoch, previous model.TransportState) (model.Publisher, bool, error) {
	var starts, ends []int64
	err := t.retry(ctx, "open the Kafka topic", func() error {
		count, err := t.ensureTopic(ctx)
		if err != nil {
			return err
		}
		if starts, err = t.logOffsets(ctx, kafkago.FirstOffset, firstPartitions(count)); err != nil {
			return err
		}
		ends, err = t.logOffsets(ctx, kafkago.LastOffset, firstPartitions(count))
		return err
	})
	if err != nil {
		return nil, false, err
	}
	// The marks repeat the loss. They lengthen the log, and so could hide it
	// from the next leader if this one died before storing it.
	loss := shortfall(previous.Ends, ends)
	p := &publisher{transport: t, epoch: epoch, opened: time.Now()}
	inUse := partitionsInUse(len(previous.Ends), ends)
	if err := p.extend(ctx, starts[:inUse], ends[:inUse], loss); err != nil {
		return nil, false, err
	}

	// An id changes partition with the count, so the count changes only while
	// nothing is in flight. If the log and the state disagree about the count,
	// neither is safe until then.
	disputed := len(previous.Ends) > 0 && inUse > len(previous.Ends)
	if inUse < len(ends) || disputed {
		drained, err := p.awaitDrained(ctx, loss == "", disputed)
		if err == nil && drained {
			err = p.extend(ctx, starts, ends, "")
		}
		if err != nil {
			return nil, false, err
		}
		t.options.Log.Info("the Kafka topic has grown; added partitions are used once the sinks have caught up",
			"partitions", len(ends), "in_use", len(p.partitions))
	}
	// A topic that lost events may be someone else's of the same name.
	p.created = t.created.Swap(false) || previous.Created && loss == ""
	return p, loss != "", nil
}

// shortfall says how a log lacks offsets that it was known to have, or returns "".
func shortfall(known, ends []int64) string {
	if len(ends) < len(known) {
		return fmt.Sprintf("the Kafka topic had %s and now has %d", plural.Of(len(known), "partition"), len(ends))
	}
	for i := range known {
		if ends[i] < known[i] {
			return fmt.Sprintf("Kafka partition %d ended at offset %d and now ends at %d", i, known[i], ends[i])
		}
	}
	return ""
}

// partitionsInUse trusts the log as well as the state, which may be behind or
// gone: a leader marks just the partitions that it uses.
func partitionsInUse(stored int, ends []int64) int {
	count := min(stored, len(ends))
	for i := count; i < len(ends); i++ {
		if ends[i] > 0 {
			count = i + 1
		}
	}
	if count == 0 {
		return len(ends)
	}
	return count
}

// extend marks the partitions that are not in use yet, and takes them into use.
func (p *publisher) extend(ctx context.Context, starts, ends []int64, loss string) error {
	marks, ctx := errgroup.WithContext(ctx)
	var added []*partition
	for id := len(p.partitions); id < len(ends); id++ {
		added = append(added, &partition{id: id, writing: semaphore.NewWeighted(1), start: starts[id], mark: -1})
	}
	p.partitions = append(p.partitions, added...)
	for _, part := range added {
		part.end.Store(ends[part.id])
		marks.Go(func() error {
			err := p.write(ctx, part, []model.Event{markOf(p.epoch, loss)})
			part.mark = part.end.Load() - 1
			return err
		})
	}
	return marks.Wait()
}

// awaitDrained reports whether the sinks have applied all that precedes the
// marks. Nothing can follow that: they drop what an older leader still sends.
// Unless the log is intact, an older commit may be about another topic.
func (p *publisher) awaitDrained(ctx context.Context, intact, forever bool) (bool, error) {
	waiting, cancel := ctx, func() {}
	if forever {
		p.transport.options.Log.Info("waiting for the sinks: the stored state and the Kafka topic disagree on the partitions in use")
	} else {
		waiting, cancel = context.WithTimeout(ctx, growPatience)
	}
	defer cancel()
	err := p.pollUntil(waiting, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, part := range p.partitions {
			if part.mark > 0 && part.applied <= part.mark && (!intact || part.applied < part.mark) {
				return false
			}
		}
		return true
	})
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return false, nil
	}
	return err == nil, err
}
