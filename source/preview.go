package source

import (
	"context"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/plan"
)

// Preview builds one document by a definition, and returns the fields and the
// queries that went into it.
func (d *Database) Preview(ctx context.Context, alias string, definition pipeline.Definition, id string) (pipeline.Document, []pipeline.Field, []string, error) {
	s, err := d.open(ctx)
	if err != nil {
		return pipeline.Document{}, nil, nil, err
	}
	defer s.Close()
	p, err := plan.New(ctx, s.Setting, alias, definition)
	if err != nil {
		return pipeline.Document{}, nil, nil, err
	}
	documents, err := p.Read(ctx, []string{id})
	if err != nil {
		return pipeline.Document{}, nil, nil, err
	}
	return documents[0], p.Fields(), p.Queries(id), nil
}

// Explain says how each table of a definition is followed, and what that lacks.
func (d *Database) Explain(ctx context.Context, alias string, definition pipeline.Definition) ([]pipeline.Dependency, []pipeline.Finding, error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer s.Close()
	p, err := plan.New(ctx, s.Setting, alias, definition)
	if err != nil {
		return nil, nil, err
	}
	return p.Dependencies(), p.Notices(), nil
}
