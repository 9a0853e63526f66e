// Package embedder is the client of servers with OpenAI's embeddings API. It tells a text that a model will
// never take from a model that takes none at present, and leaves trying again to its caller.
package embedder

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/login"
	"github.com/tidemark/tidemark/internal/model"
)

// Options describe one server.
type Options struct {
	// URL is the endpoint's. Its parameters are kept as secret as APIKey.
	URL string
	// Model and Dimensions are those that the configuration gives now.
	Model      string
	Dimensions int
	APIKey     string
	// APIKeyHeader is the header that holds the bare key. Empty sends it as a bearer token.
	APIKeyHeader string
	BatchSize    int
	// MaxTextsPerSecond is zero for no limit. It is for all the processes together.
	MaxTextsPerSecond int
	RequestTimeout    time.Duration
	TLS               *tls.Config
	// Login keeps APIKey and TLS current. With nil they never change.
	Login *login.Login
}

// Client implements model.Embedders.
type Client struct{ servers map[string]*server }

// New returns a client of the servers, by name. It makes no request.
func New(options map[string]Options) *Client {
	c := &Client{servers: map[string]*server{}}
	for name, o := range options {
		c.servers[name] = newServer(name, o)
	}
	return c
}

// Close frees the connections.
func (c *Client) Close() {
	for _, s := range c.servers {
		s.close()
	}
}

// find chooses the server for a model, which may be an older generation's. One that is configured
// with that model comes first, so that the user can give it to an embedder of another name.
func (c *Client) find(m model.EmbeddingModel) (*remoteModel, error) {
	for _, name := range append([]string{m.Embedder}, slices.Sorted(maps.Keys(c.servers))...) {
		if s := c.servers[name]; s != nil && s.Model == m.Model {
			return s.model(m.Model, m.Dimensions), nil
		}
	}
	if s := c.servers[m.Embedder]; s != nil {
		return s.model(m.Model, m.Dimensions), nil
	}
	return nil, &model.EmbedderError{Embedder: m.Embedder, Problem: "the configuration no longer has it", Fix: keepOlderModel(m.Model)}
}

func keepOlderModel(name string) string {
	return fmt.Sprintf("keep an embedder with the model %s until the generation that was built with it is retired", name)
}

// Embed implements model.Embedders.
func (c *Client) Embed(ctx context.Context, m model.EmbeddingModel, texts []string) ([]model.Embedded, error) {
	results := make([]model.Embedded, len(texts))
	remote, err := c.find(m)
	if err == nil && len(texts) > 0 {
		err = remote.confirm(ctx)
	}
	for start, end := 0, 0; err == nil && start < len(texts); start = end {
		end = min(len(texts), start+remote.server.textsPerRequest())
		err = remote.embed(ctx, texts[start:end], results[start:end])
	}
	return results, err
}

// BatchSize implements model.Embedders.
func (c *Client) BatchSize(m model.EmbeddingModel) int {
	remote, err := c.find(m)
	if err != nil { // Embed reports it
		return 1
	}
	return remote.server.textsPerRequest()
}

// ShareRate implements model.Embedders.
func (c *Client) ShareRate(processes int) {
	for _, s := range c.servers {
		s.processes.Store(int32(max(1, processes)))
	}
}

// Length implements model.Embedders.
func (c *Client) Length(ctx context.Context, m model.EmbeddingModel) (int, error) {
	if m.Dimensions > 0 {
		return m.Dimensions, nil
	}
	remote, err := c.find(m)
	if err != nil {
		return 0, err
	}
	if length := remote.length.Load(); length > 0 {
		return int(length), nil
	}
	vector, err := remote.probe(ctx)
	return len(vector), err
}

// Expect tells the length that an index has for a model's vectors, where the configuration gives none. An answer
// of another length is then the model's fault, and does not get documents refused by the index.
func (c *Client) Expect(m model.EmbeddingModel, length int) {
	if remote, err := c.find(m); err == nil && m.Dimensions == 0 && length > 0 {
		remote.length.Store(int64(length))
	}
}
