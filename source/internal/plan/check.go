package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/pipeline"
)

// Check returns a definition's every mistake and warning, and its fields if it
// has no mistake.
func Check(ctx context.Context, setting Setting, alias string, definition pipeline.Definition) (findings []pipeline.Finding, _ []pipeline.Field, _ error) {
	p := &Plan{Setting: setting}
	if err := p.tolerate(p.build(ctx, alias, definition)); err != nil {
		return nil, nil, err
	}
	for _, mistake := range p.mistakes {
		findings = append(findings, mistake.Finding())
	}
	if findings != nil {
		return append(findings, p.notices...), nil, nil
	}
	fits := pipeline.Finding{
		Severity: pipeline.Passed, Subject: "indexes." + alias + ".table",
		Seen: fmt.Sprintf("the definition fits %s, of about %d rows", p.root.table.Name, p.Estimate()),
	}
	return slices.Insert(p.notices, 0, fits), p.Fields(), nil
}

// tolerate keeps a mistake in the definition for later, so that the user hears
// of them all at once. It returns any other error.
func (p *Plan) tolerate(err error) error {
	mistake, ok := errors.AsType[*pipeline.ConfigError](err)
	if !ok {
		return err
	}
	p.mistakes = append(p.mistakes, mistake)
	return nil
}
