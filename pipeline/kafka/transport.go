// Package kafka carries a pipeline's events through one Kafka topic. The
// record format and the rules that both ends follow are in docs/kafka.md.
package kafka

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	clientID       = "tidemark"
	dialTimeout    = 3 * time.Second
	requestTimeout = 10 * time.Second
	// metadataTTL bounds how long requests go to a partition's former leader:
	// kafka-go does not refresh its view when one is refused.
	metadataTTL = 2 * time.Second
)

// Options says how to reach Kafka, and which topic and group to use.
type Options struct {
	Brokers      []string
	Topic, Group string
	// Partitions applies when the topic is created. Zero means 4.
	Partitions int
	// ReplicationFactor applies when the topic is created. Zero means 3, or
	// the number of brokers if that is less.
	ReplicationFactor int
	// TLS is nil for plain TCP.
	TLS  *tls.Config
	SASL SASL
	// AllowCleartext lets a PLAIN password or a token go without TLS to a broker beyond loopback.
	AllowCleartext bool
	// Login keeps the secrets current. Package tidemark sets it; with nil they never change.
	Login *login.Login
	// SessionTimeout is how long a silent sink keeps its partitions. Zero means
	// 6 s, the least that a stock broker allows.
	SessionTimeout time.Duration
	// Compression is snappy, none, gzip, lz4 or zstd. Empty means snappy.
	Compression string
	// CommitInterval is the least time between a sink's commits, whatever they
	// are for. It is at most a third of SessionTimeout. Zero is no limit.
	CommitInterval time.Duration
	Log            *slog.Logger
}

// SASL is a login. Mechanism is plain, scram-sha-256, scram-sha-512, or empty for none.
type SASL struct{ Mechanism, Username, Password string }

// Transport implements model.Transport.
type Transport struct {
	options Options
	login   sasl.Mechanism
	client  *kafkago.Client
	// disconnect closes client's connections.
	disconnect func()
	// admitted is set once a broker has accepted our certificate and login.
	admitted atomic.Bool
	// created is set from the creation of the topic until a publisher is opened on it.
	created atomic.Bool
	// committed wakes this process's leader when its own sinks have advanced.
	committed async.Broadcast
	// sinking is set while this process has partitions.
	sinking atomic.Bool
}

var _ model.Transport = (*Transport)(nil)

// New checks the options. It does not connect.
func New(o Options) (*Transport, error) {
	o.Brokers = slices.Clone(o.Brokers)
	o.Partitions = cmp.Or(o.Partitions, 4)
	o.SessionTimeout = cmp.Or(o.SessionTimeout, 6*time.Second)
	o.Compression = cmp.Or(o.Compression, "snappy")
	o.Log = cmp.Or(o.Log, slog.Default())
	if err := o.validate(); err != nil {
		return nil, err
	}
	mechanism, err := o.mechanism()
	if err != nil {
		return nil, err
	}
	t := &Transport{options: o, login: mechanism}
	for _, broker := range o.Brokers {
		if err := t.refuseCleartext(broker); err != nil {
			return nil, err
		}
	}
	t.client, t.disconnect = t.newClient()
	return t, nil
}

// Topic implements model.Transport.
func (t *Transport) Topic() string { return t.options.Topic }

// Close drops the connections. Call it once Consume and all publishing have ended.
func (t *Transport) Close() { t.disconnect() }

func (t *Transport) newClient() (client *kafkago.Client, disconnect func()) {
	pool := &kafkago.Transport{
		ClientID: clientID, DialTimeout: dialTimeout, Dial: t.dial, SASL: t.login,
		MetadataTTL: metadataTTL, MetadataTopics: []string{t.options.Topic},
	}
	return &kafkago.Client{Addr: kafkago.TCP(t.options.Brokers...), Timeout: requestTimeout, Transport: pool}, pool.CloseIdleConnections
}

var codecs = map[string]kafkago.Compression{"snappy": kafkago.Snappy, "none": 0, "gzip": kafkago.Gzip, "lz4": kafkago.Lz4, "zstd": kafkago.Zstd}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func (o Options) validate() error {
	for i, broker := range o.Brokers {
		// The value is not quoted, since a URL may hold a password.
		if host, port, err := net.SplitHostPort(broker); err != nil || host == "" || port == "" || strings.ContainsAny(broker, "@/, ") {
			return model.Misconfigured("kafka.brokers", "entry %d is not a host and port, such as 127.0.0.1:9092", i+1)
		}
	}
	switch {
	case len(o.Brokers) == 0:
		return model.Misconfigured("kafka.brokers", "name at least one broker, such as 127.0.0.1:9092")
	case !topicName.MatchString(o.Topic) || o.Topic == "." || o.Topic == "..":
		return model.Misconfigured("kafka.topic", "%q is not a topic's name; use up to 249 letters, digits, '.', '_' and '-'", o.Topic)
	case o.Group == "":
		return model.Misconfigured("kafka.group", "name the sinks' consumer group")
	case o.Partitions < 1 || o.Partitions > 1024:
		return model.Misconfigured("kafka.partitions", "%d is not between 1 and 1024", o.Partitions)
	case o.ReplicationFactor < 0 || o.ReplicationFactor > 1024:
		return model.Misconfigured("kafka.replication_factor", "%d is not between 1 and the number of brokers", o.ReplicationFactor)
	case o.SessionTimeout < time.Second || o.SessionTimeout > 24*time.Hour:
		return model.Misconfigured("kafka.session_timeout", "%s is not between 1s and 24h", o.SessionTimeout)
	case o.CommitInterval < 0 || o.CommitInterval > o.SessionTimeout/3:
		return model.Misconfigured("kafka.commit_interval", "%s is not between 0 and a third of kafka.session_timeout; a sink commits to prove that it is alive", o.CommitInterval)
	}
	if _, known := codecs[o.Compression]; !known {
		return model.Misconfigured("kafka.compression", "%q is not snappy, none, gzip, lz4 or zstd", o.Compression)
	}
	return nil
}
