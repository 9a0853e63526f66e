package kafka

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
)

// feeder hands one partition's events to its sink. A position counts as applied
// only once every gap before it is reported and every event written.
type feeder struct {
	assignment *assignment
	// place is the partition's among those of the assignment.
	place    int
	reader   *reader
	repeated redelivery
	sink     model.Sink

	queue *queue
	// Each write that is under way sends one outcome.
	outcomes chan outcome
	underWay int
}

type outcome struct {
	write *indexWrite
	err   error
}

// run stops the assignment, and returns once no write is under way. Those that still succeed count.
func (f *feeder) run(ctx context.Context) {
	f.queue, f.outcomes = newQueue(), make(chan outcome)
	f.assignment.stop(f.feed(ctx))
	for f.underWay > 0 {
		f.assignment.stop(f.settle(<-f.outcomes))
	}
}

func (f *feeder) feed(ctx context.Context) error {
	stillOwner := func(call context.Context) error {
		if err := f.assignment.prove(call); err != nil {
			return err
		}
		return ctx.Err()
	}
	for ctx.Err() == nil {
		var filled <-chan struct{}
		if f.queue.bytes < f.reader.maxAhead {
			if err := f.read(ctx); err != nil {
				return err
			}
			filled = f.reader.filled
		}
		for _, w := range f.queue.begin() {
			f.underWay++
			go func() { f.outcomes <- outcome{w, f.sink.Apply(ctx, w.events, stillOwner)} }()
		}
		select {
		case <-filled:
		case o := <-f.outcomes:
			if err := f.settle(o); err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// read queues what the reader has. The reader's error takes effect once all before it is written.
func (f *feeder) read(ctx context.Context) error {
	b, stopped := f.reader.take()
	if b != nil {
		if err := f.admit(ctx, b); err != nil {
			return err
		}
		f.queue.add(b)
		f.advance()
	}
	if len(f.queue.stretches) > 0 {
		return nil
	}
	return stopped
}

// admit does what must come before any of a batch's events is written.
func (f *feeder) admit(ctx context.Context, b *batch) error {
	if b.gap != "" {
		if err := f.sink.ReportGap(ctx, b.gap); err != nil {
			return err
		}
	}
	end := max(b.end.offset, f.repeated.end)
	f.repeated.screen(b)
	if len(b.events) == 0 {
		return nil
	}
	return f.assignment.reserve(ctx, f.place, end)
}

func (f *feeder) settle(o outcome) error {
	f.underWay--
	if o.err == nil {
		f.queue.finish(o.write)
		f.advance()
	}
	return o.err
}

func (f *feeder) advance() {
	if end, moved := f.queue.written(); moved {
		f.assignment.advance(f.place, end)
	}
}
