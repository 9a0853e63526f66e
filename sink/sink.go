// Package sink is Tidemark's side of Elasticsearch and OpenSearch. It wires up the packages under
// internal, each of which imports only those above it:
//
//	rawjson     JSON whose values are passed on as they are
//	mapping     mappings: derived from fields, overlaid by the user's, compared with an index's. No I/O
//	rest        one request: addresses, logins, timeouts, and what an error means
//	engine      settings, aliases, templates and creation of any index, and how the engines differ
//	format      the pipeline's names and the mark on its indexes, in every released format
//	document    bulk writes, reads, listings and routing
//	generation  a definition's indexes behind their alias
//	store       the state index
//	check       the findings of `tidemark check`
//
// Nothing here retries what waiting would cure, and everything is safe for concurrent use.
package sink

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"time"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
	"github.com/tidemark/tidemark/sink/internal/check"
	"github.com/tidemark/tidemark/sink/internal/document"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/generation"
	"github.com/tidemark/tidemark/sink/internal/rest"
	"github.com/tidemark/tidemark/sink/internal/store"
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
	// Login keeps the secrets current. With nil they never change.
	Login *login.Login
	// RequestTimeout bounds each request. Zero means a minute.
	RequestTimeout time.Duration
	// Indexes are the configured definitions, and Variables the values that they refer to. They
	// serve to take those values out of what an earlier release stored.
	Indexes   map[string]model.Definition
	Variables *variables.Values
	// VectorLengths is needed for an embedding that has no dimensions.
	VectorLengths generation.VectorLengths
	Log           *slog.Logger
}

// Client is a pipeline's three uses of the cluster, which share their connections.
type Client struct {
	Cluster Cluster
	Store   *store.Store
	Checker *check.Checker
	engine  *engine.Client
}

// Cluster implements model.Cluster.
type Cluster struct {
	*document.Client
	*generation.Manager
}

// New checks the options and returns a client. It makes no request.
func New(o Options) (*Client, error) {
	pipeline := format.Pipeline{Name: o.Name, Indexes: o.Indexes, Variables: o.Variables}
	if problem := engine.NameProblem(pipeline.StateIndex()); o.Name == "" || problem != "" {
		return nil, model.Misconfigured("name", "%q cannot name the state index: %s", o.Name, cmp.Or(problem, "it is empty"))
	}
	requests, err := rest.New(rest.Options{
		URLs: o.URLs, CloudID: o.CloudID, Username: o.Username, Password: o.Password, APIKey: o.APIKey,
		TLS: o.TLS, Login: o.Login, RequestTimeout: o.RequestTimeout, Log: o.Log,
	})
	if err != nil {
		return nil, err
	}
	e := &engine.Client{Client: requests}
	documents := document.New(e)
	generations := generation.New(e, documents, pipeline, o.VectorLengths)
	state := store.New(e, documents, pipeline)
	return &Client{Cluster{documents, generations}, state, check.New(e, generations, state, pipeline), e}, nil
}

// Close releases the connections. Later calls fail.
func (c *Client) Close() { c.engine.Close() }
