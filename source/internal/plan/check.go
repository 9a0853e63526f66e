package plan

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/model"
)

// Check returns a definition's every mistake and warning, and its fields if it
// has no mistake.
func Check(ctx context.Context, setting Setting, alias string, definition model.Definition) (findings []model.Finding, _ []model.Field, _ error) {
	b := newBinder(setting, alias, definition)
	p, err := b.buildAndHide(ctx)
	if err != nil {
		return nil, nil, err
	}
	if p == nil {
		for _, mistake := range b.mistakes {
			findings = append(findings, mistake.Finding())
		}
		return append(findings, b.notices...), nil, nil
	}
	return p.Findings(b.key), p.Fields(), nil
}

// Findings says what a plan fits, how it follows each table, and what it lacks. key is the definition's.
func (p *Plan) Findings(key string) []model.Finding {
	fits := model.Finding{
		Severity: model.Passed, Subject: key + ".table",
		Seen: fmt.Sprintf("the definition fits %s, of about %d rows", p.Root().Table.Name, p.Estimate()),
	}
	findings := []model.Finding{fits}
	for i, dependency := range p.Dependencies() {
		if dependency.Path != nil { // the others have a warning
			findings = append(findings, model.NewFinding(model.Passed, p.Uses[i].Key, dependency.String(), ""))
		}
	}
	return append(findings, p.notices...)
}
