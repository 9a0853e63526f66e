// Package generation turns a definition into indexes behind an alias, and keeps them as the definition says.
package generation

import (
	"context"

	"github.com/tidemark/tidemark/sink/internal/document"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
)

// Manager implements model.IndexManager and model.IndexInspector.
type Manager struct {
	engine    *engine.Client
	documents *document.Client
	pipeline  format.Pipeline
	lengths   VectorLengths
}

// New returns the manager of a pipeline's generations.
func New(e *engine.Client, documents *document.Client, pipeline format.Pipeline, lengths VectorLengths) *Manager {
	return &Manager{e, documents, pipeline, lengths}
}

// DeleteIndex implements model.IndexManager.
func (m *Manager) DeleteIndex(ctx context.Context, index string) error {
	return m.engine.DeleteIndex(ctx, index)
}
