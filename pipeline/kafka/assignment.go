package kafka

import (
	"context"
	"fmt"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/sync/semaphore"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	// Spacing lets many small batches share a commit. Commits follow each other
	// closely only while events come in bulk, when a job may be waiting for them.
	commitSpacing     = 100 * time.Millisecond
	bulkCommitSpacing = 10 * time.Millisecond
	bulkEvents        = 100
	// lastCommitPatience is for the commit that spares the next owner a repeat.
	lastCommitPatience = time.Second
)

// assignment is this process's partitions in one generation of the group.
type assignment struct {
	transport  *Transport
	generation *kafkago.Generation
	partitions []int
	// stop ends all work on the partitions.
	stop context.CancelCauseFunc

	// advanced signals any progress, and leapt a batch of bulkEvents or more.
	advanced, leapt chan struct{}
	// committing keeps an older position from overtaking a newer one.
	committing *semaphore.Weighted
	// nextCommit is when CommitInterval allows another. committing guards it.
	nextCommit time.Time

	mu sync.Mutex
	// applied has, for each of partitions, nothing unapplied before it.
	applied []position
	// touched has the offset before which events may have been written, by us or
	// a predecessor. reserved is the reach of the latest accepted commit.
	touched, reserved []int64
	// proved is when the latest accepted commit was begun.
	proved time.Time
}

func newAssignment(t *Transport, generation *kafkago.Generation, stop context.CancelCauseFunc) *assignment {
	a := &assignment{
		transport: t, generation: generation, stop: stop,
		advanced: make(chan struct{}, 1), leapt: make(chan struct{}, 1), committing: semaphore.NewWeighted(1),
	}
	for _, assigned := range generation.Assignments[t.Topic()] {
		a.partitions = append(a.partitions, assigned.ID)
	}
	a.touched, a.reserved = make([]int64, len(a.partitions)), make([]int64, len(a.partitions))
	return a
}

// run returns once ctx has ended and all work has stopped.
func (a *assignment) run(ctx context.Context, newSink func() model.Sink) error {
	t := a.transport
	t.options.Log.Info("applying events from Kafka", "partitions", a.partitions)
	if len(a.partitions) == 0 {
		<-ctx.Done()
		return ctx.Err()
	}
	var logEnds []int64
	err := t.retry(ctx, "read the sinks' offsets", func() (err error) {
		logEnds, err = a.resume(ctx)
		return err
	})
	if err != nil {
		return err
	}
	t.sinking.Store(true)
	defer t.sinking.Store(false)
	var tasks sync.WaitGroup
	for i, partition := range a.partitions {
		from := a.applied[i]
		r, sink := newReader(t, partition, from, len(a.partitions)), newSink()
		tasks.Go(func() { r.run(ctx) })
		tasks.Go(func() {
			repeated, err := a.takeOver(ctx, i, from, logEnds[i], sink)
			if err != nil {
				a.stop(err)
				return
			}
			(&feeder{assignment: a, place: i, reader: r, repeated: repeated, sink: sink}).run(ctx)
		})
	}
	a.stop(a.keepCommitting(ctx))
	tasks.Wait()

	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), t.options.CommitInterval+lastCommitPatience)
	defer cancel()
	if err := a.commit(last, 0, nil); err != nil {
		t.options.Log.Info("the last offsets were not committed; the next owner may repeat some events", "cause", err)
	}
	return ctx.Err()
}

func (a *assignment) advance(i int, to position) {
	a.mu.Lock()
	from := a.applied[i]
	a.applied[i] = to
	a.mu.Unlock()
	async.Notify(a.advanced)
	if to.offset-from.offset >= bulkEvents {
		async.Notify(a.leapt)
	}
}

// prove returns nil if the partitions are ours for half a session yet. The
// proof is a commit, which the coordinator accepts only from a member of the
// present generation and counts as a heartbeat. Client.Heartbeat would not do:
// kafka-go reads its error code from the wrong bytes.
func (a *assignment) prove(ctx context.Context) error {
	fresh := func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return time.Since(a.proved) < a.transport.options.SessionTimeout/2
	}
	for !fresh() {
		if err := a.commit(ctx, reachAhead, fresh); err != nil {
			return fmt.Errorf("confirming that the Kafka partition is still ours: %w", err)
		}
	}
	return nil
}

// keepCommitting commits when idle too. That keeps the proof fresh, and shows
// the leader a position that Kafka dropped along with a deleted topic.
func (a *assignment) keepCommitting(ctx context.Context) error {
	t := a.transport
	for {
		if err := t.retry(ctx, "commit offsets to Kafka", func() error { return a.commit(ctx, reachAhead, nil) }); err != nil {
			return err
		}
		if err := async.Sleep(ctx, bulkCommitSpacing); err != nil {
			return err
		}
		if err := async.SleepUnless(ctx, commitSpacing-bulkCommitSpacing, a.leapt); err != nil {
			return err
		}
		if err := async.SleepUnless(ctx, t.options.SessionTimeout/3, a.advanced); err != nil {
			return err
		}
	}
}

// commit also reserves so many records ahead of those that were touched. Those who
// wait for one at once share it: needless, unless nil, says that another's has served.
func (a *assignment) commit(ctx context.Context, ahead int64, needless func() bool) error {
	if err := a.committing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.committing.Release(1)
	if needless != nil && needless() {
		return nil
	}
	if pause := time.Until(a.nextCommit); pause > 0 {
		if err := async.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	t, began := a.transport, time.Now()
	defer func() { a.nextCommit = time.Now().Add(t.options.CommitInterval) }()
	offsets := make([]kafkago.OffsetCommit, len(a.partitions))
	reaches := make([]int64, len(a.partitions))
	a.mu.Lock()
	for i, at := range a.applied {
		at.reach = max(a.touched[i], at.offset) + ahead
		reaches[i] = at.reach
		offsets[i] = kafkago.OffsetCommit{Partition: a.partitions[i], Offset: at.offset, Metadata: at.metadata()}
	}
	a.mu.Unlock()
	res, err := t.client.OffsetCommit(ctx, &kafkago.OffsetCommitRequest{
		GroupID: t.options.Group, GenerationID: int(a.generation.ID), MemberID: a.generation.MemberID,
		Topics: map[string][]kafkago.OffsetCommit{t.Topic(): offsets},
	})
	if err != nil {
		return err
	}
	answers := res.Topics[t.Topic()]
	for _, answer := range answers {
		if isAny(answer.Error, kafkago.IllegalGeneration, kafkago.UnknownMemberId, kafkago.RebalanceInProgress) {
			a.stop(errRebalance)
		}
		if answer.Error != nil {
			return answer.Error
		}
	}
	if len(answers) != len(offsets) {
		return errNoAnswer
	}
	a.mu.Lock()
	a.proved, a.reserved = began, reaches
	a.mu.Unlock()
	t.committed.Send()
	return nil
}
