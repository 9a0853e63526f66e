// Package tidemark runs a pipeline that keeps Elasticsearch indexes equal to
// MySQL, inside a Go program. The tidemark command is built on it.
package tidemark

import (
	"log/slog"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/embedder"
	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/pipeline/kafka"
	"github.com/tidemark/tidemark/sink"
	"github.com/tidemark/tidemark/source"
)

// Pipeline is one process's handle on a configured pipeline. Other processes
// may run the same pipeline: one leads, and the rest stand by or ask it for things.
type Pipeline struct {
	config    *config.Config
	node      *pipeline.Node
	database  *source.Database
	cluster   *sink.Client
	embedders *embedder.Client
	transport *kafka.Transport // nil without Kafka
	waits     *async.Shared[waitScope]

	// options are the node's.
	options    pipeline.Options
	entries    entries
	expansions *expansions
}

// New prepares a pipeline without connecting to anything. A nil log means slog's default.
func New(c *config.Config, log *slog.Logger) (*Pipeline, error) {
	if log == nil {
		log = slog.Default()
	}
	for _, notice := range c.Notices {
		log.Warn(notice)
	}
	p := &Pipeline{config: c, waits: new(async.Shared[waitScope]), entries: entriesSelected, expansions: &expansions{}}
	if c.Selects() {
		p.entries = entriesMissing
	}
	var err error
	if p.database, err = newDatabase(c, log); err != nil {
		return nil, err
	}
	p.embedders = newEmbedders(c, log)
	if p.cluster, err = newCluster(c, p.embedders, log); err != nil {
		return nil, err
	}
	options := pipeline.Options{
		Name: c.Name, Indexes: c.Indexes, Tuning: c.Tuning,
		Database: p.database, Cluster: p.cluster.Cluster, Store: p.cluster.Store, Embedders: p.embedders, Log: log,
	}
	if c.Kafka != nil {
		if p.transport, err = newTransport(c.Kafka, log); err != nil {
			p.cluster.Close()
			return nil, err
		}
		options.Transport = p.transport
	}
	p.node, p.options = pipeline.NewNode(options), options
	return p, nil
}

// Node gives access to the status, jobs, failures and verification. If a for_each has a select, see Applied.
func (p *Pipeline) Node() *pipeline.Node {
	if applied := p.expansions.applied.Load(); applied != nil && p.entries == entriesMissing {
		return applied.node
	}
	return p.node
}

// Close frees the connections. Call it after the other methods have returned.
func (p *Pipeline) Close() {
	p.embedders.Close()
	p.cluster.Close()
	if p.transport != nil {
		p.transport.Close()
	}
}

func newDatabase(c *config.Config, log *slog.Logger) (*source.Database, error) {
	configured := c.Servers
	if len(configured) == 0 {
		configured = map[string]config.MySQL{"": c.MySQL}
	}
	servers := map[string]source.Options{}
	for name, m := range configured {
		key := "mysql"
		if name != "" {
			key += ".servers." + name
		}
		options, err := sourceOptions(c, key, m, log)
		if err != nil {
			return nil, err
		}
		servers[name] = options
	}
	return source.New(servers)
}

func sourceOptions(c *config.Config, key string, m config.MySQL, log *slog.Logger) (source.Options, error) {
	login, err := mysqlLogin(key, m, log)
	if err != nil {
		return source.Options{}, err
	}
	options := source.Options{
		Network: m.Network, Address: m.Address, User: m.Username, Password: string(m.Password), Database: m.Database, TLS: m.TLS,
		Poll: m.Poll, PollInterval: m.PollInterval, ReconcileEvery: m.ReconcileInterval,
		Windows: c.Tuning.Windows, PageSize: c.Tuning.PageSize,
		MaxDocumentBytes: m.MaxDocumentBytes, MaxArrayLength: m.MaxArrayLength, MaxThreadsRunning: m.MaxThreadsRunning,
		MaxConnections: m.MaxConnections, MaxQueryTime: m.MaxQueryTime,
		PreferredTLS: m.PreferredTLS(), SessionVariables: m.SessionVariables, Login: login, Variables: c.Variables, Log: log,
	}
	if m.TimeZone != nil {
		options.TimeZone = m.TimeZone.String()
	}
	return options, nil
}

func newEmbedders(c *config.Config, log *slog.Logger) *embedder.Client {
	servers := map[string]embedder.Options{}
	for name, e := range c.Embedders {
		servers[name] = embedder.Options{
			URL: string(e.URL), Model: e.Model, Dimensions: e.Dimensions, APIKey: string(e.APIKey), APIKeyHeader: e.APIKeyHeader,
			BatchSize: e.BatchSize, MaxTextsPerSecond: e.MaxTextsPerSecond, RequestTimeout: e.RequestTimeout,
			TLS: e.TLS, Login: login.New(e.Files, log),
		}
	}
	return embedder.New(servers)
}

func newCluster(c *config.Config, embedders *embedder.Client, log *slog.Logger) (*sink.Client, error) {
	e := c.Elasticsearch
	login, err := clusterLogin(e, log)
	if err != nil {
		return nil, err
	}
	return sink.New(sink.Options{
		Name: c.Name, URLs: e.URLs, CloudID: e.CloudID,
		Username: e.Username, Password: string(e.Password), APIKey: string(e.APIKey),
		TLS: e.TLS, Login: login, RequestTimeout: e.RequestTimeout, Log: log,
		Indexes: c.Indexes, Variables: c.Variables, VectorLengths: embedders,
	})
}

func newTransport(k *config.Kafka, log *slog.Logger) (*kafka.Transport, error) {
	login, err := kafkaLogin(k, log)
	if err != nil {
		return nil, err
	}
	return kafka.New(kafka.Options{
		Brokers: k.Brokers, Topic: k.Topic, Group: k.Group, Partitions: k.Partitions, ReplicationFactor: k.ReplicationFactor,
		Compression: k.Compression, CommitInterval: k.CommitInterval,
		SASL: kafka.SASL{Mechanism: k.SASL.Mechanism, Username: k.SASL.Username, Password: string(k.SASL.Password)},
		TLS:  k.TLS, AllowCleartext: k.AllowCleartext, Login: login, SessionTimeout: k.SessionTimeout, Log: log,
	})
}
