package tidemark

import (
	"context"
	"encoding/json"

	"github.com/tidemark/tidemark/internal/model"
)

// Preview is a document as the configured definition would build it.
type Preview struct {
	model.Document
	// Absence is why there is no document, if there is none.
	Absence model.Absence
	// Queries read it. An include's has FALSE in place of its parents' keys.
	Queries []string
	// Mapping is what a new generation would get.
	Mapping json.RawMessage
	// Tables says how each is followed, and Notices what that lacks.
	Tables  []model.Dependency
	Notices []model.Finding
}

// Preview builds one document and writes nothing. It needs only MySQL, unless
// explain is set, which fills in the rest.
func (p *Pipeline) Preview(ctx context.Context, index, id string, explain bool) (Preview, error) {
	p, err := p.Selected(ctx)
	if err != nil {
		return Preview{}, err
	}
	definition, err := p.node.Definition(index)
	if err != nil {
		return Preview{}, err
	}
	built, err := p.database.Preview(ctx, index, definition, id)
	if err != nil || !explain {
		return Preview{Document: built.Document, Absence: built.Absence}, err
	}
	preview := Preview{Document: built.Document, Absence: built.Absence, Queries: built.Queries}
	if preview.Tables, preview.Notices, err = p.database.Explain(ctx, index, definition); err == nil {
		preview.Mapping, err = p.cluster.Cluster.Mapping(ctx, definition, built.Fields)
	}
	return preview, err
}
