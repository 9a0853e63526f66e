package source

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/draft"
)

// Propose reads the schema around a table and returns a definition for it, as
// lines of commented YAML. If the binlog cannot be followed, obstacle says why,
// and poll whether polling can take its place.
func (d *Database) Propose(ctx context.Context, table string) (lines []string, obstacle *pipeline.Finding, poll bool, err error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, nil, false, err
	}
	defer s.Close()
	proposed, err := draft.New(ctx, s.Setting, table)
	if err != nil {
		return nil, nil, false, err
	}
	findings := s.checkBinlog(ctx, "")
	if i := slices.IndexFunc(findings, func(f pipeline.Finding) bool { return f.Severity == pipeline.Problem }); i >= 0 {
		obstacle, poll = &findings[i], proposed.Timed()
		obstacle.Seen, obstacle.Fix = draft.Comment(obstacle.Seen), draft.Comment(obstacle.Fix)
	}
	return proposed.Lines(poll), obstacle, poll, nil
}
