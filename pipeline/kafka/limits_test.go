package kafka

import (
	"context"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/offsetcommit"
	"github.com/segmentio/kafka-go/protocol/produce"

	"github.com/tidemark/tidemark/internal/model"
)

// limitedBroker passes requests on to the real one. Like Azure Event Hubs, it takes only one codec.
type limitedBroker struct {
	kafkago.RoundTripper
	codec kafkago.Compression

	mu      sync.Mutex
	commits []time.Time
}

func (r *rig) limitedTo(codec kafkago.Compression) (*Transport, *limitedBroker) {
	t := r.transport()
	broker := &limitedBroker{RoundTripper: t.client.Transport, codec: codec}
	t.client.Transport = broker
	return t, broker
}

func (b *limitedBroker) RoundTrip(ctx context.Context, addr net.Addr, request protocol.Message) (protocol.Message, error) {
	switch request := request.(type) {
	case *produce.Request:
		if request.Topics[0].Partitions[0].RecordSet.Attributes.Compression() != b.codec {
			refusal := produce.ResponsePartition{ErrorCode: int16(kafkago.UnsupportedForMessageFormat)}
			return &produce.Response{Topics: []produce.ResponseTopic{{Partitions: []produce.ResponsePartition{refusal}}}}, nil
		}
	case *offsetcommit.Request:
		b.mu.Lock()
		b.commits = append(b.commits, time.Now())
		b.mu.Unlock()
	}
	return b.RoundTripper.RoundTrip(ctx, addr, request)
}

func TestEachCodecIsSentAndRead(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	refused, _ := r.limitedTo(kafkago.Gzip)
	if _, _, err := refused.Open(r.ctx, 1, model.TransportState{}); !model.IsError[*model.ConfigError](err) || !strings.HasPrefix(err.Error(), "kafka.compression:") {
		t.Fatalf("got %v, want a mistake in kafka.compression", err)
	}
	l, names := r.lead(10, nil), []string{"none", "gzip", "snappy", "lz4", "zstd"} // in the protocol's order
	for number, name := range names {
		r.options.Compression = name
		sender, _ := r.limitedTo(kafkago.Compression(number))
		l.Publisher.(*publisher).transport = sender
		l.put(name)
	}
	r.consume(sink)
	l.settle()
	r.want(sink, 0, names...)
}

// The backlog is longer than one commit reserves, so reservations need commits too.
func TestCommitIntervalHoldsForEveryCommit(t *testing.T) {
	const events = 3 * reachAhead
	r, sink := newRig(t, 2), &recorder{}
	l := r.lead(10, nil)
	l.put(numbered(events)...)
	r.options.CommitInterval = 250 * time.Millisecond
	consumer, broker := r.limitedTo(kafkago.Snappy)
	stop := r.consumeBy(consumer, sink)
	l.settle()
	stop()
	if applied := len(sink.ids()); applied != events {
		t.Errorf("%d events were applied, want %d", applied, events)
	}
	if at := r.committed(); at.reach != at.offset {
		t.Errorf("the last commit is %+v, want one that reserves nothing", at)
	}
	for i, at := range broker.commits[1:] {
		if gap := at.Sub(broker.commits[i]); gap < r.options.CommitInterval {
			t.Errorf("commit %d came %s after the one before", i+1, gap)
		}
	}
}
