// Package document writes, reads and lists the documents of any index.
package document

import (
	"sync"

	"github.com/tidemark/tidemark/sink/internal/engine"
)

// Client implements model.DocumentWriter and model.DocumentReader.
type Client struct {
	engine *engine.Client
	// routings has a *knownRoutings for each index.
	routings sync.Map
}

// New returns a client that sends its requests through e.
func New(e *engine.Client) *Client { return &Client{engine: e} }
