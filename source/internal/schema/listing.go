package schema

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/tablepattern"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// listing is the tables that a pattern matched.
type listing struct {
	pattern tablepattern.Pattern
	names   []Name
}

// Matching returns the tables that the user can see and a pattern matches, in order.
// A view counts only if it is named exactly.
func (c *Catalog) Matching(ctx context.Context, pattern tablepattern.Pattern) ([]Name, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, listed := c.listings[pattern.String()]; listed {
		return known.names, nil
	}
	names, err := c.list(ctx, pattern)
	if err == nil {
		c.listings[pattern.String()] = listing{pattern, names}
	}
	return names, err
}

func (c *Catalog) list(ctx context.Context, pattern tablepattern.Pattern) (names []Name, _ error) {
	query := "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA "
	if pattern.Qualified {
		query += "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
	} else {
		query += "= DATABASE()"
	}
	if !pattern.Exact {
		query += " AND TABLE_TYPE <> 'VIEW'"
	}
	own := c.Canonical(Name{Database: c.server.Database}).Database
	err := c.server.Query(ctx, query, func(row conn.Row) error {
		name := c.Canonical(Name{string(row[0]), string(row[1])})
		if _, matches := pattern.Match(name.Database, name.Table, own); matches {
			names = append(names, name)
		}
		return nil
	})
	slices.SortFunc(names, func(a, b Name) int { return strings.Compare(a.SQL(), b.SQL()) })
	return names, err
}

func (c *Catalog) checkListings(ctx context.Context) error {
	c.mu.Lock()
	listings := maps.Clone(c.listings)
	c.mu.Unlock()
	for text, was := range listings {
		names, err := c.list(ctx, was.pattern)
		if err != nil {
			return err
		}
		if !slices.Equal(names, was.names) {
			return model.Replan("%s now matches other tables", text)
		}
	}
	return nil
}

// Unfollowed returns a check of what the catalog knows beyond some tables, or nil if that is nothing.
func (c *Catalog) Unfollowed(followed func(Name) bool) func(context.Context) error {
	rest := slices.DeleteFunc(c.loaded(), func(t *Table) bool { return followed(t.Name) })
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(rest)+len(c.listings)+len(c.functions) == 0 {
		return nil
	}
	return func(ctx context.Context) error { return c.check(ctx, rest) }
}
