package tidemark

import (
	"context"

	"github.com/tidemark/tidemark/source/propose"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// Propose reads the schema around a table and returns a commented configuration
// for it, with this pipeline's servers. Passwords are written as variables.
func (p *Pipeline) Propose(ctx context.Context, table string) (string, error) {
	return propose.ForTable(ctx, p.database, p.config, table)
}

// Translate is Propose for the settings of another tool, as init --from reads them. If no
// index can be carried over, it returns an error beside the text that says why.
func (p *Pipeline) Translate(ctx context.Context, old *migrate.Setup) (string, error) {
	return propose.FromTool(ctx, p.database, p.config, old)
}
