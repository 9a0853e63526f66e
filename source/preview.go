package source

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
)

// Preview is one document, with the fields and the queries that went into it.
type Preview struct {
	model.Document
	// Absence is set if there is no document.
	Absence model.Absence
	Fields  []model.Field
	Queries []string
}

// Preview builds one document by a definition.
func (d *Database) Preview(ctx context.Context, alias string, definition model.Definition, id string) (Preview, error) {
	s, err := d.connect(ctx, model.Position{})
	if err != nil {
		return Preview{}, err
	}
	defer s.Close()
	p, err := s.plan(ctx, alias, definition.ForNewIndex())
	if err != nil {
		return Preview{}, err
	}
	documents, err := p.Read(ctx, []string{id})
	if err != nil {
		return Preview{}, err
	}
	preview := Preview{Document: documents[0], Fields: p.Fields()}
	if preview.Unknown != "" {
		return Preview{}, fmt.Errorf("cannot tell whether there is such a document: %s", preview.Unknown)
	}
	if preview.Absent() {
		preview.Absence = p.WhyAbsent(ctx, id)
	}
	preview.Body, _ = bookkeeping.Detach(preview.Body) // _source will not have it
	preview.Queries, err = p.Queries(ctx, id)
	return preview, err
}

// Explain says how each table of a definition is followed, and what that lacks.
func (d *Database) Explain(ctx context.Context, alias string, definition model.Definition) ([]model.Dependency, []model.Finding, error) {
	s, err := d.connect(ctx, model.Position{})
	if err != nil {
		return nil, nil, err
	}
	defer s.Close()
	p, err := s.plan(ctx, alias, definition.ForNewIndex())
	if err != nil {
		return nil, nil, err
	}
	return p.Dependencies(), p.Notices(), nil
}
