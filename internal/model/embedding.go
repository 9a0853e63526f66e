package model

import (
	"context"
	"fmt"
	"time"
)

// Embedding says how a top-level field is made from a document's text. It is stored with a generation,
// so it holds no address and no key.
type Embedding struct {
	EmbeddingModel
	// Text is a template with the dotted paths of the document's fields in braces.
	Text string `json:"text"`
	// Chunk makes the field an array of passages, each an object with PassageText and PassageVector.
	Chunk Chunking `json:"chunk,omitzero"`
}

// The members of a passage.
const (
	PassageText   = "text"
	PassageVector = "vector"
)

// EmbeddingModel is a model and where to ask for it. Model and Dimensions decide what vector a text gets.
type EmbeddingModel struct {
	// Embedder is the name of the server in the configuration, which may by now give it another model.
	Embedder string `json:"embedder"`
	Model    string `json:"model"`
	// Dimensions is zero for the model's own length.
	Dimensions int `json:"dimensions,omitempty"`
}

// Chunking cuts a text into passages. Both numbers count characters. The zero value leaves the text whole.
type Chunking struct {
	Size    int `json:"size"`
	Overlap int `json:"overlap,omitempty"`
}

// Chunked reports whether the field holds passages, and not one vector.
func (e Embedding) Chunked() bool { return e.Chunk.Size > 0 }

// Embedders are the servers that turn text into vectors. They are safe for concurrent use.
type Embedders interface {
	// Embed makes one attempt, and returns a result for each text, in order. No text may be empty. It first waits
	// for the rate cap and for an earlier answer's Retry-After. Any error but the context's is an *EmbedderError,
	// and comes with the results that were had before it, so that they need not be paid for again.
	Embed(ctx context.Context, m EmbeddingModel, texts []string) ([]Embedded, error)
	// BatchSize is how many texts one request takes. Embed sends more in several, one after the other.
	BatchSize(m EmbeddingModel) int
	// ShareRate leaves this process its part of each rate cap, when so many call the servers.
	ShareRate(processes int)
	// Length is that of the model's vectors. It asks the server only if that is not known yet.
	Length(ctx context.Context, m EmbeddingModel) (int, error)
}

// Embedded is a model's answer to one text: a Vector or a Refusal. It has neither if an error came first.
type Embedded struct {
	Vector []float32
	// Refusal is why the model will never take the text, though it takes others.
	Refusal string
}

// EmbedderError means that a model gives no vectors at present, whatever the text. It wraps no ConfigError
// even if a person must act, because the other fields of the documents go on meanwhile.
type EmbedderError struct {
	Embedder string
	// Problem holds no secret.
	Problem string
	// Fix is set if waiting is unlikely to help, as with a wrong key, model or length.
	Fix string
	// RetryAfter is the pause that the server asked for, if any.
	RetryAfter time.Duration
}

func (e *EmbedderError) Error() string {
	if e.Fix == "" {
		return fmt.Sprintf("embedders.%s: %s", e.Embedder, e.Problem)
	}
	return fmt.Sprintf("embedders.%s: %s; %s", e.Embedder, e.Problem, e.Fix)
}
