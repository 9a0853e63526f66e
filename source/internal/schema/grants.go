package schema

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Column grants hide columns from information_schema, but neither from the
// table's definition nor from its row images.

// Denied returns the named column if the table has it and the user may not read it.
func (t *Table) Denied(name string) *Column {
	if t.Column(name) != nil {
		return nil
	}
	return named(t.Layout, name)
}

// Readable reports whether the user may read all the columns.
func (t *Table) Readable(columns ...*Column) bool {
	return !slices.ContainsFunc(columns, func(c *Column) bool { return !slices.Contains(t.Columns, c) })
}

// Grant returns the statement that makes the columns readable, up to its TO.
func (t *Table) Grant(columns ...*Column) string {
	denied := slices.DeleteFunc(slices.Clone(columns), func(c *Column) bool { return t.Readable(c) })
	return "GRANT SELECT (" + strings.Join(Key(denied).Quoted(), ", ") + ") ON " + t.Name.SQL()
}

// CheckGrants returns model.ErrReplan if the user may now read more or less of a table.
func (c *Catalog) CheckGrants(ctx context.Context) error {
	tables, grants := c.loaded(), &databaseGrants{}
	return EachTable(len(tables), func(i int) error {
		t := tables[i]
		definition, _, err := c.showCreate(ctx, t.Name)
		if err != nil {
			return err
		}
		if definition != t.definition && definition != "" && t.definition != "" {
			return nil // that is DDL, which is dealt with at its own place in the log
		}
		return c.compare(ctx, t, definition, grants)
	})
}

// compare returns model.ErrReplan unless t has the definition, and the same columns can be read.
func (c *Catalog) compare(ctx context.Context, t *Table, definition string, grants *databaseGrants) error {
	if definition != t.definition {
		return fmt.Errorf("%w: table %s has changed", model.ErrReplan, t.Name)
	}
	if t.Missing != nil || t.twin && c.readsAll(ctx, t.Name, t.Columns, grants) {
		return nil
	}
	readable, err := c.readableColumns(ctx, t.Name)
	if err == nil && !slices.Equal(readable, Key(t.Columns).Names()) {
		c.grantsChanged.Store(true)
		return fmt.Errorf("%w: the grants on table %s have changed", model.ErrReplan, t.Name)
	}
	return err
}

// readableColumns returns the names of those that the user may select, in order.
func (c *Catalog) readableColumns(ctx context.Context, table Name) (names []string, _ error) {
	rows, err := conn.Rows(ctx, c.server, "SELECT COLUMN_NAME, PRIVILEGES FROM information_schema.COLUMNS"+where(table)+" ORDER BY ORDINAL_POSITION")
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		// A column is listed for any privilege. Only a refusal may take it out of documents.
		if !slices.Contains(strings.Split(row[1], ","), "select") {
			_, err := conn.Rows(ctx, c.server, "SELECT "+conn.Identifier(row[0])+" FROM "+table.SQL()+" LIMIT 0")
			if conn.Denied(err) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		names = append(names, row[0])
	}
	return names, nil
}

// explainDenial says which grant is needed if the user can see a table, but not its definition.
func (c *Catalog) explainDenial(ctx context.Context, t *Table) error {
	if !t.Missing.Denied {
		return nil
	}
	seen, err := conn.Rows(ctx, c.server, "SELECT TABLE_TYPE FROM information_schema.TABLES"+where(t.Name))
	if len(seen) > 0 && seen[0][0] == "VIEW" {
		t.Missing = &Absence{
			Cause: fmt.Sprintf("%s is a view, and user %q may not read its definition, which names the tables to follow", t.Name, c.server.User),
			Fix:   fmt.Sprintf("GRANT SELECT, SHOW VIEW ON %s, and SELECT on its tables", t.Name.SQL()),
		}
	} else if len(seen) > 0 {
		t.Missing = &Absence{
			Cause: fmt.Sprintf("user %q may read columns of %s, but not its definition, which gives their order and its foreign keys", c.server.User, t.Name),
			Fix:   fmt.Sprintf("GRANT SHOW VIEW ON %s, which shows no rows", t.Name.SQL()),
		}
	}
	return err
}

var columnPattern = regexp.MustCompile(`(?m)^  (` + quotedName + `) (.*?),?$`)

// layoutOf returns all of the table's columns. Of one that cannot be read, only
// the definition tells.
func layoutOf(t *Table) (layout Key) {
	for _, match := range columnPattern.FindAllStringSubmatch(t.definition, -1) {
		name := unquote(match[1])[0]
		column := t.Column(name)
		if column == nil {
			fullType, generation, _ := strings.Cut(match[2], " GENERATED ALWAYS AS ")
			column = Typed(name, fullType)
			column.Generation = generation
		}
		layout = append(layout, column)
	}
	return layout
}
