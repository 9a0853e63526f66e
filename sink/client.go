// Package sink is Tidemark's side of Elasticsearch and OpenSearch: bulk writes,
// mappings, generations behind an alias, and the pipeline's state index.
package sink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
)

// Options says where the cluster is and how to sign in to it.
type Options struct {
	// Name is the pipeline's. It names the state index and marks the indexes
	// that the pipeline may write and delete.
	Name string
	// URLs are nodes of one cluster, used in turn. CloudID takes their place.
	URLs     []string
	CloudID  string
	Username string
	Password string
	// APIKey is the encoded key, or "id:key".
	APIKey string
	TLS    *tls.Config
	// Login keeps the secrets current. Package tidemark sets it; with nil they never change.
	Login *login.Login
	// RequestTimeout bounds each request. Zero means a minute.
	RequestTimeout time.Duration
	// Indexes are the configured definitions, and Variables the values that they refer to. They
	// serve to take those values out of what an earlier release stored. Package tidemark sets them.
	Indexes   map[string]model.Definition
	Variables *variables.Values
	Log       *slog.Logger
}

// Client implements model.Cluster and model.Store. It retries nothing
// that waiting would cure, and is safe for concurrent use.
type Client struct {
	name        string
	hosts       []string
	timeout     time.Duration
	log         *slog.Logger
	connections *connections
	cluster     *oneCluster
	transport   *elastictransport.Client
	routings    routingCache
	indexes     map[string]model.Definition
	variables   *variables.Values
	// serverless is nil until the cluster has said what it is.
	serverless atomic.Pointer[bool]
	// admitted is set once the cluster has accepted our certificate and login.
	admitted atomic.Bool
	// assignmentsAreOld is set while the state is an earlier release's, and has several servers.
	assignmentsAreOld atomic.Bool
}

var (
	_ model.Cluster = (*Client)(nil)
	_ model.Store   = (*Client)(nil)
)

// New checks the options and returns a client. It makes no request.
func New(o Options) (*Client, error) {
	if problem := nameProblem(statePrefix + o.Name); o.Name == "" || problem != "" {
		return nil, model.Misconfigured("name", "%q cannot name the state index: %s", o.Name, cmp.Or(problem, "it is empty"))
	}
	if o.RequestTimeout < 0 {
		return nil, model.Misconfigured("elasticsearch", "the request timeout is negative")
	}
	urls, err := nodeURLs(o)
	if err != nil {
		return nil, err
	}
	c := &Client{name: o.Name, indexes: o.Indexes, variables: o.Variables, timeout: cmp.Or(o.RequestTimeout, time.Minute), log: cmp.Or(o.Log, slog.Default())}
	if c.connections, err = newConnections(o, urls, c.log); err != nil {
		return nil, err
	}
	for _, u := range urls {
		u.User = nil
		c.hosts = append(c.hosts, u.Host)
	}
	c.cluster = &oneCluster{next: c.connections, nodes: urls}
	c.transport, err = elastictransport.NewClient(
		elastictransport.WithURLs(urls...),
		elastictransport.WithTransport(c.cluster),
		elastictransport.WithUserAgent("tidemark"),
		elastictransport.WithDisableRetry(),
	)
	if err != nil {
		return nil, fmt.Errorf("set up the search client: %w", err)
	}
	return c, nil
}

// Close releases the client's connections. Later calls fail.
func (c *Client) Close() {
	if err := c.transport.Close(context.Background()); err != nil {
		c.log.Debug("closing the search client", "error", err)
	}
	c.connections.closeIdle()
}

// serverWait is how long the cluster may wait for shards or its master. It is
// short of the request timeout, so that we hear the reason.
func (c *Client) serverWait() time.Duration { return min(c.timeout/2, 20*time.Second) }

// call sends one request and decodes the answer into reply. Any status but 2xx
// is a *statusError.
func (c *Client) call(ctx context.Context, request esapi.Request, reply any) error {
	var body bytes.Buffer
	if err := c.exchange(ctx, request, &body, 0); err != nil {
		return err
	}
	return c.decode(body.Bytes(), reply)
}

// exchange returns model.ErrBatchTooLarge for an answer of more than maxBytes, unless that is zero.
func (c *Client) exchange(ctx context.Context, request esapi.Request, body *bytes.Buffer, maxBytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	response, err := request.Do(ctx, c.transport)
	if model.IsError[*model.ConfigError](err) { // nothing was sent
		return err
	} else if err != nil {
		return c.unanswered(err)
	}
	defer response.Body.Close()
	maxBytes = cmp.Or(maxBytes, math.MaxInt64-1)
	size, err := body.ReadFrom(io.LimitReader(response.Body, maxBytes+1))
	if refused := c.refusedLogin(response.StatusCode, body.Bytes()); refused != nil {
		return refused
	} else if response.StatusCode < http.StatusInternalServerError { // a proxy may fail before any login is tried
		c.admitted.Store(true)
	}
	if response.StatusCode/100 != 2 {
		return c.newStatusError(response.StatusCode, body.Bytes())
	}
	if err != nil {
		return fmt.Errorf("the answer from %s broke off: %w", c.address(), err)
	}
	if size > maxBytes {
		return model.ErrBatchTooLarge
	}
	return nil
}

func (c *Client) decode(body []byte, reply any) error {
	// encoding/json would take a fifth of a load's CPU, and half of a comparison's.
	if err := fastjson.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("the answer from %s is not a search engine's: %w", c.address(), err)
	}
	return nil
}

// change sends a request that alters the cluster's metadata, and succeeds only
// once every node has applied it.
func (c *Client) change(ctx context.Context, request esapi.Request) error {
	var reply struct{ Acknowledged, Errors bool }
	if err := c.call(ctx, request, &reply); err != nil {
		return err
	}
	if !reply.Acknowledged || reply.Errors {
		return errUnacknowledged
	}
	return nil
}

func (c *Client) address() string { return strings.Join(c.hosts, " or ") }

func jsonBody(value any) (*bytes.Reader, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	return bytes.NewReader(encoded), nil
}
