package plan

import (
	"context"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// traceSteps finds paths for the uses that no equality leads from.
func (b *binder) traceSteps(ctx context.Context) error {
	b.graph.Polled = b.Polled
	return b.analyser.TraceSteps(ctx, b.graph, statement.Session{
		Zoned:    b.Zone.Converter() != nil || len(b.zoned) > 0,
		OwnDates: b.Server.Client.Override("", true).Needed(),
	})
}

// warnOfSteps names the indexes that would spare a scan.
func (b *binder) warnOfSteps(u *watch.Use) {
	for _, s := range u.Steps {
		if s.Sought != nil && s.Sought.Kind != schema.JSON {
			b.warnIfUnindexed(u.Key, s.Parent.Table, schema.Key{s.Sought}, "a change to "+u.Table.Name.Table)
		}
	}
}

// Dependencies says how each use is followed. A predicate may hold the value of a variable.
func (p *Plan) Dependencies() []model.Dependency {
	dependencies := p.Graph.Dependencies()
	for i, d := range dependencies {
		if d.Path != nil {
			dependencies[i].Path = lists.Map(d.Path, p.hider.Text)
		}
	}
	return dependencies
}
