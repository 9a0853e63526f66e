package kafka

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// complaints returns the severity of each finding that did not pass, by subject.
func complaints(findings []model.Finding) map[string]model.Severity {
	found := map[string]model.Severity{}
	for _, f := range findings {
		if f.Severity != model.Passed {
			found[f.Subject] = f.Severity
		}
	}
	return found
}

func TestCheckPassesStockSettingsAndCreatesNothing(t *testing.T) {
	r := newRig(t, 1)
	for range 2 {
		if got := r.admin.Check(r.ctx); len(complaints(got)) > 0 || !strings.Contains(got[1].Seen, "will be created") {
			t.Fatalf("with no topic: %+v", got)
		}
	}
	r.lead(10, nil)
	if got := r.admin.Check(r.ctx); len(complaints(got)) > 0 || len(got) != 8 {
		t.Errorf("with our own topic: %+v", got)
	}
}

func TestCheckNamesEachHarmfulSetting(t *testing.T) {
	r := newRig(t, 1)
	settings := map[string]string{
		"cleanup.policy": "compact,delete", "retention.ms": "60000", "retention.bytes": "1000",
		"unclean.leader.election.enable": "true", "max.message.bytes": "10000",
	}
	r.createTopic(settings)
	found := complaints(r.admin.Check(r.ctx))
	for name := range settings {
		want := model.Warning
		if name == "cleanup.policy" {
			want = model.Problem
		}
		if found["kafka "+name] != want {
			t.Errorf("%s: %q, want %q", name, found["kafka "+name], want)
		}
	}
	lone := r.admin.judgeSettings(map[string]string{"min.insync.replicas": "1"}, layout{replicas: 3})
	if complaints(lone)["kafka min.insync.replicas"] != model.Warning {
		t.Errorf("one in-sync replica of three: %+v", lone)
	}
	if _, _, err := r.admin.Open(r.ctx, 10, model.TransportState{}); !model.IsError[*model.ConfigError](err) {
		t.Errorf("opening a compacted topic: %v, want a ConfigError", err)
	}
}

func TestWhatTheBrokerRefusesNeedsAnOperator(t *testing.T) {
	r := newRig(t, 1)
	r.options.ReplicationFactor = 99
	if got := r.transport().Check(r.ctx); complaints(got)["kafka topic"] != model.Problem {
		t.Errorf("more replicas than brokers: %+v", got)
	}
	if _, _, err := r.transport().Open(r.ctx, 10, model.TransportState{}); !model.IsError[*model.ConfigError](err) {
		t.Errorf("more replicas than brokers: %v, want a ConfigError", err)
	}
	r.createTopic(nil)
	r.options.SessionTimeout = time.Second
	if err := r.transport().Consume(r.ctx, nil); !model.IsError[*model.ConfigError](err) || !strings.Contains(err.Error(), "session_timeout") {
		t.Errorf("too short a session: %v, want a ConfigError", err)
	}
}

func TestCheckGivesUpOnASilentBroker(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	transport, err := New(Options{Brokers: []string{silent.Addr().String()}, Topic: "t", Group: "g"})
	if err != nil {
		t.Fatal(err)
	}
	defer transport.Close()
	if got := transport.Check(t.Context()); len(got) != 1 || got[0].Severity != model.Problem || got[0].Fix == "" {
		t.Errorf("got %+v, want one problem with its fix", got)
	}
}

func TestNewRefusesBadOptionsAndQuotesNoSecret(t *testing.T) {
	for _, c := range []struct {
		key   string
		spoil func(*Options)
	}{
		{"kafka.brokers", func(o *Options) { o.Brokers = nil }},
		{"kafka.brokers", func(o *Options) { o.Brokers = []string{"kafka://user:hunter2@127.0.0.1:9092"} }},
		{"kafka.topic", func(o *Options) { o.Topic = "a b" }},
		{"kafka.group", func(o *Options) { o.Group = "" }},
		{"kafka.partitions", func(o *Options) { o.Partitions = -1 }},
		{"kafka.replication_factor", func(o *Options) { o.ReplicationFactor = -1 }},
		{"kafka.session_timeout", func(o *Options) { o.SessionTimeout = time.Millisecond }},
		{"kafka.commit_interval", func(o *Options) { o.CommitInterval = 3 * time.Second }},
		{"kafka.compression", func(o *Options) { o.Compression = "brotli" }},
		{"kafka.sasl.mechanism", func(o *Options) { o.SASL = SASL{"gssapi", "user", "hunter2"} }},
		{"kafka.sasl", func(o *Options) { o.SASL = SASL{"plain", "", "hunter2"} }},
		{"kafka.sasl", func(o *Options) { o.SASL = SASL{"scram-sha-256", "user", "hunter2\n"} }},
	} {
		o := Options{Brokers: []string{"127.0.0.1:9092"}, Topic: "t", Group: "g"}
		c.spoil(&o)
		if _, err := New(o); !model.IsError[*model.ConfigError](err) || !strings.HasPrefix(err.Error(), c.key+":") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", c.key, err)
		}
	}
}
