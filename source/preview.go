package source

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/pipeline"
)

// Preview builds one document by a definition, and returns the fields and the
// queries that went into it.
func (d *Database) Preview(ctx context.Context, alias string, definition pipeline.Definition, id string) (pipeline.Document, []pipeline.Field, []string, error) {
	s, err := d.connect(ctx, pipeline.Position{})
	if err != nil {
		return pipeline.Document{}, nil, nil, err
	}
	defer s.Close()
	p, err := planOn(ctx, s.shardServers(), alias, definition)
	if err != nil {
		return pipeline.Document{}, nil, nil, err
	}
	documents, err := p.Read(ctx, []string{id})
	if err != nil {
		return pipeline.Document{}, nil, nil, err
	}
	if unknown := documents[0].Unknown; unknown != "" {
		return pipeline.Document{}, nil, nil, fmt.Errorf("cannot tell whether there is such a document: %s", unknown)
	}
	queries, err := p.Queries(ctx, id)
	return documents[0], p.Fields(), queries, err
}

// Explain says how each table of a definition is followed, and what that lacks.
func (d *Database) Explain(ctx context.Context, alias string, definition pipeline.Definition) ([]pipeline.Dependency, []pipeline.Finding, error) {
	s, err := d.connect(ctx, pipeline.Position{})
	if err != nil {
		return nil, nil, err
	}
	defer s.Close()
	p, err := planOn(ctx, s.shardServers(), alias, definition)
	if err != nil {
		return nil, nil, err
	}
	return p.Dependencies(), p.Notices(), nil
}
