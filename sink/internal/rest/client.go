// Package rest sends one request to the cluster with the current login, and explains its failure without showing a secret.
package rest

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
	"sync"
	"sync/atomic"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
)

// Options are those of sink.Options that concern the connection.
type Options struct {
	URLs                                []string
	CloudID, Username, Password, APIKey string
	TLS                                 *tls.Config
	Login                               *login.Login
	RequestTimeout                      time.Duration
	Log                                 *slog.Logger
}

// Client sends each request once, to the nodes in turn.
type Client struct {
	Hosts []string
	// Timeout bounds each request.
	Timeout time.Duration
	Log     *slog.Logger

	connections *connections
	cluster     *oneCluster
	transport   *elastictransport.Client
	// admitted is set once the cluster has accepted our certificate and login.
	admitted atomic.Bool
	// warned holds the messages that WarnOnce has logged.
	warned sync.Map
}

// WarnOnce is for a refusal that a periodic request would meet each time. Repeats are logged at debug level.
func (c *Client) WarnOnce(ctx context.Context, message string, err error) {
	level := slog.LevelWarn
	if _, repeated := c.warned.LoadOrStore(message, true); repeated {
		level = slog.LevelDebug
	}
	c.Log.Log(ctx, level, message, "error", err)
}

// New checks the options and returns a client. It makes no request.
func New(o Options) (*Client, error) {
	if o.RequestTimeout < 0 {
		return nil, model.Misconfigured("elasticsearch", "the request timeout is negative")
	}
	urls, err := nodeURLs(o)
	if err != nil {
		return nil, err
	}
	c := &Client{Timeout: cmp.Or(o.RequestTimeout, time.Minute), Log: cmp.Or(o.Log, slog.Default())}
	if c.connections, err = newConnections(o, urls, c.Log); err != nil {
		return nil, err
	}
	for _, u := range urls {
		u.User = nil
		c.Hosts = append(c.Hosts, u.Host)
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
		c.Log.Debug("closing the search client", "error", err)
	}
	c.connections.closeIdle()
}

// ServerWait is how long the cluster may wait for shards or its master. It is
// short of the request timeout, so that we hear the reason.
func (c *Client) ServerWait() time.Duration { return min(c.Timeout/2, 20*time.Second) }

// Call sends one request and decodes the answer into reply. Any status but 2xx
// is a *StatusError.
func (c *Client) Call(ctx context.Context, request esapi.Request, reply any) error {
	var body bytes.Buffer
	if err := c.Exchange(ctx, request, &body, 0); err != nil {
		return err
	}
	return c.Decode(body.Bytes(), reply)
}

// Exchange returns model.ErrBatchTooLarge for an answer of more than maxBytes, unless that is zero.
func (c *Client) Exchange(ctx context.Context, request esapi.Request, body *bytes.Buffer, maxBytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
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
		return fmt.Errorf("the answer from %s broke off: %w", c.Address(), err)
	}
	if size > maxBytes {
		return model.ErrBatchTooLarge
	}
	return nil
}

func (c *Client) Decode(body []byte, reply any) error {
	// encoding/json would take a fifth of a load's CPU, and half of a comparison's.
	if err := fastjson.Unmarshal(body, reply); err != nil {
		return fmt.Errorf("the answer from %s is not a search engine's: %w", c.Address(), err)
	}
	return nil
}

// Change sends a request that alters the cluster's metadata, and succeeds only
// once every node has applied it.
func (c *Client) Change(ctx context.Context, request esapi.Request) error {
	var reply struct{ Acknowledged, Errors bool }
	if err := c.Call(ctx, request, &reply); err != nil {
		return err
	}
	if !reply.Acknowledged || reply.Errors {
		return ErrUnacknowledged
	}
	return nil
}

// Address names the nodes for a message.
func (c *Client) Address() string { return strings.Join(c.Hosts, " or ") }

func JSONBody(value any) (*bytes.Reader, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	return bytes.NewReader(encoded), nil
}

// SurveyNodes returns a ConfigError if the configured nodes are not all of one cluster.
func (c *Client) SurveyNodes(ctx context.Context) error { return c.cluster.survey(ctx) }

// IsAnonymous reports whether there is neither a user nor an API key.
func (c *Client) IsAnonymous() bool { return c.connections.anonymous }
