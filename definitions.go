package tidemark

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/source"
)

// CheckDefinitions tests the definitions against MySQL's schema, and builds a sample of their documents. It needs only
// SELECT there, and no other server. c may come from config.LoadDefinitions. A nil log means slog's default.
func CheckDefinitions(ctx context.Context, c *config.Config, log *slog.Logger) ([]model.Finding, error) {
	database, err := newDatabase(c, cmp.Or(log, slog.Default()))
	if err != nil {
		return nil, err
	}
	p := &Pipeline{config: c, database: database}
	var ofEntries []model.Finding
	expanded, err := p.expand(ctx, nil)
	if err != nil {
		expanded, ofEntries = c, p.unexpanded(err)
	} else {
		ofEntries = withoutEntries(c.Unexpanded, expanded.Indexes)
	}
	findings, _ := p.checkMySQL(ctx, expanded.Indexes, source.CheckOptions{Sample: true})
	return append(findings, ofEntries...), nil
}

// unexpanded says what can be said of the indexes that depend on a for_each whose select has failed.
func (p *Pipeline) unexpanded(err error) []model.Finding {
	finding := model.NewFinding(model.Problem, "for_each", err.Error(), "")
	if !model.NeedsOperator(err) {
		finding.Severity, finding.Retry = model.Unchecked, true
	}
	return append(p.database.CheckText(p.config.Unexpanded), finding)
}

// withoutEntries keeps a database with no rows, as in CI, from passing a definition that was never tried.
func withoutEntries(written, expanded map[string]model.Definition) (findings []model.Finding) {
	for _, name := range slices.Sorted(maps.Keys(written)) {
		tried := false
		for alias, d := range expanded {
			lacksSource := slices.ContainsFunc(slices.Collect(maps.Values(d.ForEach.Sources)), func(rows []model.Entry) bool { return len(rows) == 0 })
			tried = tried || (alias == name || d.ForEach.Pattern == name) && !lacksSource
		}
		if !tried {
			findings = append(findings, model.NewFinding(model.Problem, "indexes."+name, "the select of its for_each returns no row, so the definition cannot be checked",
				"put a row that it finds in this database"))
		}
	}
	return findings
}
