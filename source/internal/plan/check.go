package plan

import (
	"fmt"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

// Findings says what a plan fits, what a change to each table costs, and what it lacks. key is the definition's.
func (p *Plan) Findings(key string) []model.Finding {
	fits := fmt.Sprintf("the definition fits %s, of about %s", p.Root().Table.Name, plural.Of(p.Estimate(), "row"))
	findings := []model.Finding{model.NewFinding(model.Passed, key+".table", fits, "")}
	for i, dependency := range p.Dependencies() {
		if !dependency.Reconcile { // that has a warning
			findings = append(findings, model.NewFinding(model.Passed, p.Uses[i].Key, dependency.String(), ""))
		}
	}
	return append(findings, p.notices...)
}
