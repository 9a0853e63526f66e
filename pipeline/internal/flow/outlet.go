package flow

import (
	"context"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// Outlet is where the lanes' events go: to Kafka, or straight to the index.
type Outlet struct {
	// Publish returns once the events are durable.
	Publish func(context.Context, []model.Event) error
	// Kafka is nil when events stay in the process.
	Kafka model.Publisher
	// LocalSink is set if this process also applies Kafka's events.
	LocalSink bool
}

// AwaitSinks returns once all that was published before the call is applied.
func (o Outlet) AwaitSinks(ctx context.Context) error {
	if o.Kafka == nil {
		return nil
	}
	return o.Kafka.AwaitSinks(ctx)
}

// hasSinks reports whether events go through Kafka to a sink that is known to be at work.
func (o Outlet) hasSinks() bool { return o.Kafka != nil && (o.LocalSink || o.LastBacklog().Attended) }

// LastBacklog is the latest known distance of the sinks.
func (o Outlet) LastBacklog() model.Backlog {
	if o.Kafka == nil {
		return model.Backlog{}
	}
	return o.Kafka.LastBacklogs().Sum()
}

// Backlog asks how many events wait for the sinks. With no sink at work it is
// zero, because holding back would then speed nothing up.
func (o Outlet) Backlog(ctx context.Context) (int64, error) {
	if o.Kafka == nil {
		return 0, nil
	}
	backlog, err := o.Kafka.Backlog(ctx)
	if err != nil || !backlog.Attended && !o.LocalSink {
		return 0, err
	}
	return backlog.Events, nil
}

// backlogExceeds asks Kafka only if its last answer was above limit.
func (o Outlet) backlogExceeds(ctx context.Context, limit int64, log *slog.Logger) bool {
	if o.LastBacklog().Events <= limit {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	backlog, err := o.Backlog(ctx)
	if err != nil { // publishing reports what matters to it
		log.Debug("cannot ask how far the sinks are", "error", err)
	}
	return backlog > limit
}
