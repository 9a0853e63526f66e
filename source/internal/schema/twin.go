package schema

import (
	"context"
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// Shards mostly have one structure, and information_schema takes milliseconds for each
// table. So a twin of a loaded table shares its columns, indexes and estimate of rows.

// structureOf leaves out of a definition the table's name and its constraints, whose names follow that.
func structureOf(definition string) string {
	lines := strings.Split(definition, "\n")[1:]
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "  CONSTRAINT ") }), "\n")
}

// offerAsTwin passes over a table whose definition does not tell all about its columns.
func (c *Catalog) offerAsTwin(t *Table) {
	untold := slices.ContainsFunc(t.Layout, func(column *Column) bool {
		return column.Generation != "" || column.Kind == Enum && (column.bytewise() || strings.Contains(column.Type, "?"))
	})
	if len(c.listings) > 0 && t.Missing == nil && !untold && len(t.Columns) == len(t.Layout) {
		c.twins[structureOf(t.definition)] = t
	}
}

// loadAsTwin reports whether it has filled in a table that has only its name and definition.
func (c *Catalog) loadAsTwin(ctx context.Context, t *Table) bool {
	twin := c.twins[structureOf(t.definition)]
	if twin == nil || !c.readsAll(ctx, t.Name, twin.Columns, c.grants) {
		return false
	}
	name, definition := t.Name, t.definition
	*t = *twin
	t.Name, t.definition, t.twin = name, definition, true
	t.ForeignKeys = c.parseForeignKeys(t)
	return true
}

// readsAll is false on any error, which information_schema then explains.
func (c *Catalog) readsAll(ctx context.Context, table Name, columns Key, grants *databaseGrants) bool {
	if grants.coverDatabase(ctx, c.server, table.Database) {
		return true
	}
	query := "SELECT " + strings.Join(columns.Quoted(), ", ") + " FROM " + table.SQL() + " LIMIT 0"
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // it waits for a locked table, and information_schema does not
	defer cancel()
	_, err := conn.Rows(ctx, c.server, query)
	return err == nil
}

// TryOnceForTwins calls try for a query on some tables, unless that has succeeded
// in this term for one that differs only in naming their twins.
func (c *Catalog) TryOnceForTwins(tables []*Table, query string, try func() error) error {
	if !slices.ContainsFunc(tables, func(t *Table) bool { return t.twin }) {
		return try()
	}
	for i, t := range tables {
		mark := "\x00" + strconv.Itoa(i)
		query = strings.ReplaceAll(query, t.Name.SQL(), mark+" table")
		query = strings.ReplaceAll(query, conn.Identifier(t.Name.Table), mark+" alias")
	}
	for _, t := range tables {
		query += "\x00" + structureOf(t.definition)
		if !t.twin { // its grants and its ENUMs may be unlike any other's
			query += t.Name.SQL()
		}
	}
	digest := sha256.Sum256([]byte(query))
	c.mu.Lock()
	accepted := c.accepted[digest]
	c.mu.Unlock()
	if accepted {
		return nil
	}
	if err := try(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accepted[digest] = true
	return nil
}
