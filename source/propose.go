package source

import (
	"context"

	"github.com/tidemark/tidemark/internal/migrate"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/draft"
	"github.com/tidemark/tidemark/source/internal/translate"
)

// Propose reads the schema around a table and returns a definition for it, as
// lines of commented YAML. If the binlog cannot be followed, obstacle says why,
// and poll whether polling can take its place.
func (d *Database) Propose(ctx context.Context, table string) (lines []string, obstacle *model.Finding, poll bool, err error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, nil, false, err
	}
	defer s.Close()
	proposed, err := draft.New(ctx, s.Setting, table)
	if err != nil {
		return nil, nil, false, err
	}
	obstacle = s.binlogObstacle(ctx)
	poll = obstacle != nil && proposed.Timed()
	return proposed.Lines(poll), obstacle, poll, nil
}

func (s *server) binlogObstacle(ctx context.Context) *model.Finding {
	for _, f := range s.checkBinlog(ctx, "") {
		if f.Severity == model.Problem {
			f.Seen, f.Fix = draft.Comment(f.Seen), draft.Comment(f.Fix)
			return &f
		}
	}
	return nil
}

// Translate is Propose for the indexes of another tool.
func (d *Database) Translate(ctx context.Context, old *migrate.Setup) (*migrate.Translation, error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	indexes, err := translate.All(ctx, s.Setting, old)
	if err != nil {
		return nil, err
	}
	t := &migrate.Translation{Comments: translate.Comments(old.Notes), Obstacle: s.binlogObstacle(ctx)}
	if t.Obstacle != nil {
		if t.Poll, err = translate.Poll(ctx, s.Setting, indexes); err != nil {
			return nil, err
		}
	}
	for _, x := range indexes {
		t.Indexes = append(t.Indexes, x.Lines()...)
		if x.Carried() {
			t.Carried = append(t.Carried, x.Name)
		}
	}
	return t, nil
}
