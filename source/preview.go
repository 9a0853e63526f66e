package source

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
)

// Preview builds one document by a definition, and returns the fields and the
// queries that went into it.
func (d *Database) Preview(ctx context.Context, alias string, definition model.Definition, id string) (model.Document, []model.Field, []string, error) {
	s, err := d.connect(ctx, model.Position{})
	if err != nil {
		return model.Document{}, nil, nil, err
	}
	defer s.Close()
	p, err := s.plan(ctx, alias, definition.ForNewIndex())
	if err != nil {
		return model.Document{}, nil, nil, err
	}
	documents, err := p.Read(ctx, []string{id})
	if err != nil {
		return model.Document{}, nil, nil, err
	}
	if unknown := documents[0].Unknown; unknown != "" {
		return model.Document{}, nil, nil, fmt.Errorf("cannot tell whether there is such a document: %s", unknown)
	}
	documents[0].Body, _ = bookkeeping.Detach(documents[0].Body) // _source will not have it
	queries, err := p.Queries(ctx, id)
	return documents[0], p.Fields(), queries, err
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
