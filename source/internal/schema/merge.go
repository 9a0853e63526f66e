package schema

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Merges returns the MERGE tables that may hold t's rows, of those that the user can see.
func (c *Catalog) Merges(ctx context.Context, t *Table) ([]*Table, error) {
	if !t.Mergeable() {
		return nil, nil
	}
	c.noteUnrecorded()
	rows, err := conn.Rows(ctx, c.server, "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE UPPER(ENGINE) = 'MRG_MYISAM' ORDER BY 1, 2")
	if err != nil {
		return nil, err
	}
	names := lists.Map(rows, func(row []string) Name { return Name{row[0], row[1]} })
	return c.loadIf(ctx, names, func(name Name, definition string, missing *Absence) bool {
		return missing != nil || slices.Contains(c.unionOf(name, definition), t.Name)
	})
}

// unionOf returns the tables that a MERGE table's definition lists.
func (c *Catalog) unionOf(merge Name, definition string) []Name {
	_, union, _ := strings.Cut(definition, " UNION=(")
	return lists.Map(tableNamePattern.FindAllString(union, -1), func(written string) Name { return c.qualified(written, merge.Database) })
}
