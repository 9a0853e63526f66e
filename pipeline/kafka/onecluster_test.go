package kafka

import (
	"net"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/metadata"

	"github.com/tidemark/tidemark/internal/model"
)

// brokerOfCluster starts a server that only says which cluster it is in.
func brokerOfCluster(t *testing.T, id string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		for {
			version, correlation, _, request, err := protocol.ReadRequest(conn)
			if err != nil {
				return
			}
			var response protocol.Message = &metadata.Response{ClusterID: id}
			if request.ApiKey() == protocol.ApiVersions {
				response = &apiversions.Response{ApiKeys: []apiversions.ApiKeyResponse{{ApiKey: int16(protocol.Metadata), MaxVersion: 8}}}
			}
			if protocol.WriteResponse(conn, version, correlation, response) != nil {
				return
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

func TestBrokersOfTwoClustersAreRefused(t *testing.T) {
	transportOf := func(ids ...string) *Transport {
		o := Options{Topic: "events", Group: "sinks"}
		for _, id := range ids {
			o.Brokers = append(o.Brokers, brokerOfCluster(t, id))
		}
		transport, err := New(o)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(transport.Close)
		return transport
	}
	if err := transportOf("east", "east").checkOneCluster(t.Context()); err != nil {
		t.Error(err)
	}
	mixed := transportOf("east", "east", "west")
	if err := mixed.Ping(t.Context()); !model.NeedsOperator(err) || !strings.Contains(err.Error(), "in cluster west") {
		t.Errorf("got %v, want the other cluster named", err)
	}
	if f := mixed.Check(t.Context())[0]; f.Severity != model.Problem || f.Tolerated || !strings.Contains(f.Seen, "in cluster west") {
		t.Errorf("got %+v, want an error that stops a run", f)
	}
}
