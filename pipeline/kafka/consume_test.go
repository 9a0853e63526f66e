package kafka

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

func TestRebalanceInMidBatchLosesNothing(t *testing.T) {
	r := newRig(t, 2)
	l := r.lead(10, nil)
	l.put(numbered(20)...)
	var held, ownerAfterwards atomic.Int64
	sink := &recorder{before: func(ctx context.Context, stillOwner func(context.Context) error) error {
		if held.Add(1) > 2 {
			return nil
		}
		<-ctx.Done()
		if stillOwner(r.ctx) == nil {
			ownerAfterwards.Add(1)
		}
		return ctx.Err()
	}}
	stopFirst := r.consume(sink)
	r.until("both partitions are in mid-batch", func() bool { return held.Load() == 2 })
	l.wantUnsettled()

	stopSecond := r.consume(sink)
	l.settle()
	r.wantRising(sink, 20, 1)
	if ownerAfterwards.Load() > 0 {
		t.Error("stillOwner passed after the generation had ended")
	}

	stopFirst()
	l.put(numbered(20)...)
	l.settle()
	r.wantRising(sink, 20, 2)
	stopSecond()
	if n := r.members(); n != 0 {
		t.Errorf("%d members are left after all have stopped", n)
	}
}

// To a frozen process its generation still looks current, so only the coordinator can refuse.
func TestMemberThatWasPutOutCannotProveOwnership(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	l := r.lead(10, nil)
	group, err := kafkago.NewConsumerGroup(kafkago.ConsumerGroupConfig{
		ID: r.options.Group, Brokers: r.options.Brokers, Topics: []string{r.options.Topic},
		SessionTimeout: 6 * time.Second, HeartbeatInterval: time.Hour, JoinGroupBackoff: rejoinPause,
	})
	r.must(err)
	defer group.Close()
	generation, err := r.admin.nextGeneration(r.ctx, group)
	r.must(err)
	ctx, stop := context.WithCancelCause(r.ctx)
	defer stop(nil)
	frozen := newAssignment(r.admin, generation, stop)
	frozen.applied = make([]position, 1)
	r.must(r.admin.retry(r.ctx, "prove ownership", func() error { return frozen.prove(r.ctx) }))

	r.consume(sink)
	l.put("a")
	l.settle()
	r.wantError(frozen.prove(r.ctx), kafkago.UnknownMemberId)
	r.wantError(context.Cause(ctx), errRebalance)
	if at := r.committed(); at.offset != 2 {
		t.Errorf("the commit moved to %+v", at)
	}
}

func TestFailedApplyIsRepeated(t *testing.T) {
	r := newRig(t, 1)
	l := r.lead(10, nil)
	l.put("a")
	var calls atomic.Int64
	sink := &recorder{before: func(context.Context, func(context.Context) error) error {
		if calls.Add(1) == 1 {
			return errors.New("not now")
		}
		return nil
	}}
	r.consume(sink)
	l.settle()
	r.want(sink, 0, "a")
}

func TestReadAheadIsBounded(t *testing.T) {
	r := newRig(t, 1)
	l := r.lead(10, nil)
	for range 40 {
		l.put(numbered(500)...)
	}
	ctx, cancel := context.WithCancel(r.ctx)
	reader := newReader(r.transport(), 0, position{}, 4)
	var running sync.WaitGroup
	running.Go(func() { reader.run(ctx) })
	defer running.Wait()
	defer cancel()
	for taken := 0; taken < 10_000; {
		r.until("the reader has read ahead", reader.full)
		l.put("more") // time enough for a reader without a bound to go on
		b, err := reader.take()
		r.must(err)
		if len(b.events) > 2*maxReadAheadEvents {
			t.Fatalf("a batch of %d events", len(b.events))
		}
		taken += len(b.events)
	}
}

func TestNewerFormatStopsTheSinkWithItsOffsetKept(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	l := r.lead(10, nil)
	l.put("before")
	r.inject(withHeader(headerKey, "3 whatever it may hold"))
	l.put("after")
	for range 2 {
		err := r.transport().Consume(r.ctx, func() model.Sink { return sink })
		if !model.IsError[*model.FatalError](err) || !strings.Contains(err.Error(), "offset 2") || !strings.Contains(err.Error(), "upgrade") {
			t.Fatalf("Consume ended with %v, want a FatalError that says where and what to do", err)
		}
		r.want(sink, 0, "before")
		if at := r.committed(); at.offset != 2 {
			t.Fatalf("the commit is %+v, want offset 2", at)
		}
	}
}

func TestForeignRecordIsReportedBeforeItIsPassed(t *testing.T) {
	r := newRig(t, 1)
	l := r.lead(10, nil)
	r.inject(withHeader("another", "program"))
	l.put("after")
	reporting, stored := make(chan struct{}), make(chan struct{})
	sink := &recorder{beforeGap: func(ctx context.Context) error {
		close(reporting)
		return async.SleepUnless(ctx, time.Hour, stored)
	}}
	r.consume(sink)
	r.await("the sink reports", reporting)
	l.wantUnsettled()
	if at := r.committed(); at.offset > 1 {
		t.Fatalf("the commit is %+v before the report is stored", at)
	}
	close(stored)
	l.settle()
	r.want(sink, 1, "after")
}
