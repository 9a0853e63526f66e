package plan

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// OpenTables fails if one of the tables that documents are read from is locked.
// It opens each alone, so it holds none while it waits for another.
func (p *Plan) OpenTables(ctx context.Context) error {
	for _, s := range p.steps {
		query := "SELECT /* tidemark:open */ 1 FROM " + s.table.Name.SQL() + " LIMIT 0"
		if err := p.Server.Query(ctx, query, func(conn.Row) error { return nil }); err != nil {
			return fmt.Errorf("waiting for table %s: %w", s.table.Name, err)
		}
	}
	return nil
}
