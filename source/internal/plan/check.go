package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/pipeline"
)

// Check returns a definition's every mistake and warning, and its fields if it
// has no mistake.
func Check(ctx context.Context, setting Setting, alias string, definition pipeline.Definition) (findings []pipeline.Finding, _ []pipeline.Field, _ error) {
	b := newBinder(setting, alias, definition)
	p, err := b.build(ctx)
	if err != nil {
		return nil, nil, err
	}
	if p == nil {
		for _, mistake := range b.mistakes {
			findings = append(findings, mistake.Finding())
		}
		return append(findings, b.notices...), nil, nil
	}
	fits := pipeline.Finding{
		Severity: pipeline.Passed, Subject: b.key + ".table",
		Seen: fmt.Sprintf("the definition fits %s, of about %d rows", p.Root().Table.Name, p.Estimate()),
	}
	return slices.Insert(p.notices, 0, fits), p.Fields(), nil
}
