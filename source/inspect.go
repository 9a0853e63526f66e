package source

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/plan"
)

// Inspect lends the first server's schema to package propose. obstacle is why its binlog cannot be followed, or nil.
func (d *Database) Inspect(ctx context.Context, use func(setting plan.Setting, obstacle *model.Finding) error) error {
	s, err := d.open(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	for _, f := range s.checkBinlog(ctx, "") {
		if f.Severity == model.Problem {
			return use(s.Setting, &f)
		}
	}
	return use(s.Setting, nil)
}
