package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	// heartbeatInterval is also how late a sink may hear of a rebalance.
	heartbeatInterval = 300 * time.Millisecond
	rejoinPause       = 250 * time.Millisecond
	// leavePatience keeps a silent broker from holding up a shutdown.
	leavePatience = 2 * time.Second
	warnInterval  = 5 * time.Second
)

var (
	errRebalance    = errors.New("the partitions are being shared out again")
	errTopicChanged = errors.New("the topic was deleted or has another number of partitions")
)

// Consume implements model.Transport.
func (t *Transport) Consume(ctx context.Context, newSink func() model.Sink) error {
	for {
		err := t.serveGroup(ctx, newSink)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case model.NeedsOperator(err):
			return err
		case isAny(err, errRebalance, errTopicChanged):
			t.options.Log.Info("joining the sinks again", "cause", err)
			continue
		}
		t.options.Log.Warn("cannot apply events from Kafka; trying again", "error", err)
		if err := async.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// serveGroup is one membership of the group, over any number of generations.
func (t *Transport) serveGroup(ctx context.Context, newSink func() model.Sink) error {
	partitions, err := t.awaitTopic(ctx)
	if err != nil {
		return err
	}
	o := t.options
	group, err := kafkago.NewConsumerGroup(kafkago.ConsumerGroupConfig{
		ID: o.Group, Brokers: o.Brokers, Topics: []string{o.Topic},
		Dialer:            &kafkago.Dialer{ClientID: clientID, Timeout: dialTimeout, DialFunc: t.dial, SASLMechanism: t.login},
		HeartbeatInterval: heartbeatInterval,
		SessionTimeout:    o.SessionTimeout,
		// Longer than a session, so that a member whose commit was just accepted
		// is not put out for being slow to rejoin. Nobody waits this long: a live
		// member rejoins at once, and a dead one's session ends first.
		RebalanceTimeout: 2 * o.SessionTimeout,
		JoinGroupBackoff: rejoinPause,
	})
	if err != nil {
		return &model.FatalError{Err: fmt.Errorf("joining the Kafka group: %w", err)}
	}
	defer t.leave(group)

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(t.watchTopic(ctx, partitions)) }()
	for ctx.Err() == nil {
		generation, err := t.nextGeneration(ctx, group)
		if err == nil {
			err = t.serveGeneration(ctx, generation, newSink)
		}
		if err != nil {
			stop(err)
		}
	}
	return context.Cause(ctx)
}

// awaitTopic returns the number of partitions once a leader has made the topic.
// Joining before that would have the broker create it with its own defaults.
func (t *Transport) awaitTopic(ctx context.Context) (int, error) {
	for began, announced := time.Now(), false; ; {
		var l layout
		err := t.retry(ctx, "reach Kafka", func() (err error) {
			l, err = t.layoutBy(ctx, t.client)
			return err
		})
		if err != nil || l.partitions > 0 {
			return l.partitions, err
		}
		if !announced && time.Since(began) > warnInterval {
			announced = true
			t.options.Log.Info("waiting for a leader to create the Kafka topic", "topic", t.Topic())
		}
		if err := async.Sleep(ctx, 20*time.Millisecond); err != nil {
			return 0, err
		}
	}
}

// watchTopic stands in for kafka-go's watcher, whose question has the broker
// create a deleted topic again.
func (t *Transport) watchTopic(ctx context.Context, partitions int) error {
	for {
		if err := async.Sleep(ctx, 200*time.Millisecond); err != nil {
			return err
		}
		l, err := t.layoutBy(ctx, t.client)
		if err != nil && !settling(err) {
			return t.explain(err)
		}
		if err == nil && l.partitions != partitions {
			return errTopicChanged
		}
	}
}

// nextGeneration waits while the group, which paces its own tries, joins.
func (t *Transport) nextGeneration(ctx context.Context, group *kafkago.ConsumerGroup) (*kafkago.Generation, error) {
	for warned := time.Now(); ; {
		generation, err := group.Next(ctx)
		if err = t.explain(err); err == nil || ctx.Err() != nil || model.NeedsOperator(err) {
			return generation, err
		}
		if time.Since(warned) > warnInterval {
			warned = time.Now()
			t.options.Log.Warn("cannot join the Kafka group; trying again", "error", err)
		}
	}
}

// serveGeneration returns nil when the group has moved on to its next generation.
func (t *Transport) serveGeneration(ctx context.Context, generation *kafkago.Generation, newSink func() model.Sink) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stopped := make(chan struct{})
	defer close(stopped)
	// The group does not rejoin or leave until this returns, so the partitions
	// pass on only once the work on them has stopped.
	generation.Start(func(current context.Context) {
		<-current.Done()
		stop(kafkago.ErrGenerationEnded)
		<-stopped
	})
	stop(newAssignment(t, generation, stop).run(ctx, newSink))
	if err := context.Cause(ctx); !errors.Is(err, kafkago.ErrGenerationEnded) {
		return err
	}
	return nil
}

func (t *Transport) leave(group *kafkago.ConsumerGroup) {
	left := make(chan error, 1)
	go func() { left <- group.Close() }()
	var err error
	select {
	case err = <-left:
	case <-time.After(leavePatience):
		err = errors.New("the broker has not answered")
	}
	if err != nil {
		t.options.Log.Warn("cannot leave the Kafka group; its partitions pass on when the session ends", "error", err)
	}
}
