package kafka

import (
	"context"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	// backlogMaxAge lets the callers of Backlog share an answer.
	backlogMaxAge = 15 * time.Millisecond
	// A wait for the sinks polls at a quarter of its age, within these bounds.
	fastestPoll = 2 * time.Millisecond
	slowestPoll = 200 * time.Millisecond
	// A process with sinks hears of their commits at once, and polls only for other processes'.
	fastestPollBesideSinks = 30 * time.Millisecond
	// logCheckInterval is how often such a wait asks whether it can ever end.
	logCheckInterval = time.Second
)

func (p *publisher) Backlog(ctx context.Context) (model.Backlog, error) {
	p.mu.Lock()
	age, err := time.Since(p.polled), p.lost
	p.mu.Unlock()
	if err == nil && age > backlogMaxAge {
		err = p.transport.explain(p.poll(ctx))
	}
	return p.LastBacklogs().Sum(), err
}

func (p *publisher) LastBacklogs() model.Backlogs {
	p.mu.Lock()
	defer p.mu.Unlock()
	backlogs := make([]model.Backlog, len(p.partitions))
	for i, part := range p.partitions {
		applied := max(part.applied, part.start)
		backlogs[i] = model.Backlog{Events: max(0, part.end.Load()-applied), Applied: applied, Attended: part.applied > part.mark}
	}
	return backlogs
}

func (p *publisher) AwaitSinks(ctx context.Context) error {
	ends := p.ends()
	return p.pollUntil(ctx, func() bool { return p.reached(ends) })
}

func (p *publisher) reached(ends []int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, part := range p.partitions {
		if part.applied < ends[i] {
			return false
		}
	}
	return true
}

// pollUntil follows the sinks' commits, through outages, until done.
func (p *publisher) pollUntil(ctx context.Context, done func() bool) error {
	began, fastest := time.Now(), fastestPoll
	if p.transport.sinking.Load() {
		fastest = fastestPollBesideSinks
	}
	for checked := began; !done(); {
		committed := p.transport.committed.Next()
		err := p.transport.retry(ctx, "ask Kafka how far the sinks are", func() error {
			if time.Since(checked) > logCheckInterval {
				if err := p.checkLog(ctx); err != nil {
					return err
				}
				checked = time.Now()
			}
			return p.poll(ctx)
		})
		if err == nil && !done() {
			err = async.SleepUnless(ctx, min(max(time.Since(began)/4, fastest), slowestPoll), committed)
		}
		if err != nil {
			return err
		}
	}
	return p.loss()
}

// poll reads the group's commits. An offset alone proves nothing, since it may
// be about an earlier topic of the same name; this epoch beside it does.
func (p *publisher) poll(ctx context.Context) error {
	asked := time.Now()
	commits, err := p.transport.commits(ctx, firstPartitions(len(p.partitions)))
	if err != nil {
		return p.lossBehind(ctx, err)
	}
	for i, part := range p.partitions {
		switch commit := commits[i]; {
		case commit.epoch > p.epoch:
			return p.fail(&model.EpochBehindError{Seen: commit.epoch})
		case commit.epoch == p.epoch || commit.offset <= part.mark:
			p.mu.Lock()
			part.applied = max(part.applied, commit.offset)
			p.mu.Unlock()
		case commit.offset == part.end.Load():
			// The sink waits at the end of a log that it has not read. It needs
			// a record to find that out.
			if err := p.write(ctx, part, []model.Event{markOf(p.epoch, "")}); err != nil {
				return err
			}
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.polled = asked
	return p.lost
}

// checkLog returns ErrEventsLost if the topic lacks what it acknowledged.
func (p *publisher) checkLog(ctx context.Context) error {
	if err := p.loss(); err != nil {
		return err
	}
	known := p.ends() // before asking, so that later writes cannot make the answer look short
	ends, err := p.transport.logOffsets(ctx, kafkago.LastOffset, firstPartitions(len(known)))
	if err != nil {
		return p.lossBehind(ctx, err)
	}
	if loss := shortfall(known, ends); loss != "" {
		return p.lose(loss)
	}
	return nil
}

func (p *publisher) Check(ctx context.Context) error {
	t := p.transport
	if err := p.checkLog(ctx); err != nil {
		return t.explain(err)
	}
	l, err := t.layoutBy(ctx, t.client)
	if err != nil || l.partitions <= len(p.partitions) {
		return t.explain(err)
	}
	// Under load the sinks are never quite at the end. It is enough that they
	// keep up, because the next Open waits for the rest.
	ends := p.ends()
	if err := p.poll(ctx); err != nil {
		return t.explain(err)
	}
	p.mu.Lock()
	earlier := p.checkedEnds
	p.checkedEnds = ends
	p.mu.Unlock()
	if p.reached(ends) || earlier != nil && p.reached(earlier) {
		return fmt.Errorf("%w: Kafka topic %s has grown from %d to %d partitions", model.ErrReplan, t.Topic(), len(ends), l.partitions)
	}
	return nil
}
