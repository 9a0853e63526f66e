package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/hiddenkey"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// OpenTables fails if one of the tables that documents are read from is locked.
// It opens each alone, so it holds none while it waits for another.
func (p *Plan) OpenTables(ctx context.Context) error {
	tables := tablesOf(p.Uses)
	if hidden := p.reader.HiddenKeys; hidden != nil {
		tables = append(tables, lists.Map(hidden.Parents, func(parent *hiddenkey.Parent) *schema.Table { return parent.Table })...)
	}
	for _, t := range tables {
		if err := openTable(ctx, p.Server, t); err != nil {
			return err
		}
	}
	return nil
}

// openNewTables comes before a query that may name several tables. Planning is repeated while one
// of them is locked, so such a query would hold the others nearly all the time.
func (b *binder) openNewTables(ctx context.Context) error {
	if len(b.graph.Uses) < 2 {
		return nil
	}
	for _, t := range tablesOf(b.graph.Uses) {
		if slices.Contains(b.opened, t.Name) {
			continue
		}
		if err := openTable(ctx, b.Server, t); err != nil {
			return err
		}
		b.opened = append(b.opened, t.Name)
	}
	return nil
}

func openTable(ctx context.Context, server *conn.Server, t *schema.Table) error {
	query := "SELECT /* tidemark:open */ 1 FROM " + t.Name.SQL() + " LIMIT 0"
	if err := server.Query(ctx, query, func(conn.Row) error { return nil }); err != nil {
		return fmt.Errorf("waiting for table %s: %w", t.Name, err)
	}
	return nil
}

func tablesOf(uses []*watch.Use) []*schema.Table {
	return lists.Map(uses, func(u *watch.Use) *schema.Table { return u.Table })
}
