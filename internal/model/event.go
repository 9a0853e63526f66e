package model

import (
	"context"
	"hash/crc32"

	"github.com/tidemark/tidemark/watermark"
)

// Op is what an event asks of a sink.
type Op string

// The operations. Their names are part of the Kafka event format.
const (
	Put    Op = "put"
	Delete Op = "delete"
	// Fail lists the document as a failure. It travels in the document's own
	// lane and partition, so it is ordered with the write that clears it.
	Fail Op = "fail"
)

// Event is the whole state of one document at one version.
type Event struct {
	Op Op
	// Index is the generation's own index, never the alias.
	Index   string
	ID      string
	Version watermark.Version
	// Body is the document for Put and the reason for Fail.
	Body []byte
	// Routing picks the index's shard. Empty leaves that to the id.
	Routing string
	Origin  Origin
	// Redelivered is set if an earlier sink may have sent the event. It is no part of a Kafka record.
	Redelivered bool
	// Overtaken is set on an event that is delivered again. It is the highest version of
	// the document that a sink may have written already. It is no part of a Kafka record.
	Overtaken watermark.Version
}

// Slot spreads document ids over n lanes or partitions. Changing it would
// reorder events that an earlier release left in Kafka.
func Slot(id string, n int) int {
	return int(crc32.ChecksumIEEE([]byte(id)) % uint32(n))
}

// Transport carries events from the leader to the sinks.
type Transport interface {
	// Topic names the transport in the stored state.
	Topic() string
	// Ping returns nil if the brokers answer.
	Ping(ctx context.Context) error
	// Open marks every partition with epoch. It reports lost when events that
	// previous says were published may never reach a sink.
	Open(ctx context.Context, epoch watermark.Epoch, previous TransportState) (p Publisher, lost bool, err error)
	// Consume feeds this process's share of the partitions to sinks, one for
	// each assignment of a partition, until ctx ends.
	Consume(ctx context.Context, newSink func() Sink) error
}

// Publisher is one leader's end of a Transport.
type Publisher interface {
	// Publish returns once the events are durable. It keeps trying through
	// outages and returns ErrEventsLost if the log turns out to have a gap.
	Publish(ctx context.Context, events []Event) error
	// Backlog compares what was published with what the sinks have applied.
	Backlog(ctx context.Context) (Backlog, error)
	// LastBacklogs has the latest answer that Backlog or AwaitSinks got for each partition.
	LastBacklogs() Backlogs
	// Observe counts what a delegate has published in this epoch as published here.
	Observe(ctx context.Context, ends []int64) error
	// AwaitSinks returns once all that was published before the call is applied.
	AwaitSinks(ctx context.Context) error
	// Check returns ErrEventsLost or ErrReplan when the log changed under us.
	Check(ctx context.Context) error
	// State describes all that was published before the call.
	State() TransportState
}

// Backlog is the sinks' distance from the leader.
type Backlog struct {
	Events int64
	// Applied rises as the sinks advance.
	Applied int64
	// Attended is whether any sink has reached this leader's events.
	Attended bool
}

// Backlogs has one for each partition.
type Backlogs []Backlog

// Sum is the backlog of the whole topic.
func (all Backlogs) Sum() (sum Backlog) {
	for _, b := range all {
		sum = Backlog{Events: sum.Events + b.Events, Applied: sum.Applied + b.Applied, Attended: sum.Attended || b.Attended}
	}
	return sum
}

// Sink applies the events of one partition in order.
type Sink interface {
	// Apply returns once every event is written or listed as a failure. It
	// calls stillOwner before each request and stops if that fails. Calls for
	// different indexes may overlap each other, and ReportGap.
	Apply(ctx context.Context, events []Event, stillOwner func(context.Context) error) error
	// ReportGap stores the fact that events were lost, so that the leader reconciles.
	ReportGap(ctx context.Context, reason string) error
	// ExpectLateWrites says that the partition's last sink may have left a write on its way.
	ExpectLateWrites()
}
