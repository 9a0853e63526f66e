package schema

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Catalog loads each table once, so all that is planned from it agrees.
type Catalog struct {
	server *conn.Server
	mu     sync.Mutex
	tables map[Name]*Table
}

// NewCatalog returns an empty catalog.
func NewCatalog(server *conn.Server) *Catalog {
	return &Catalog{server: server, tables: map[Name]*Table{}}
}

// Canonical returns the one spelling of name that the catalog uses.
func (c *Catalog) Canonical(name Name) Name {
	if c.server.FoldsNames {
		return name.Folded()
	}
	return name
}

// Table returns the table. One that is absent or unreadable has Missing set.
func (c *Catalog) Table(ctx context.Context, name Name) (*Table, error) {
	name = c.Canonical(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if t := c.tables[name]; t != nil {
		return t, nil
	}
	t, err := c.load(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("reading the schema of %s: %w", name, err)
	}
	c.tables[name] = t
	return t, nil
}

// Databases returns those that hold the tables loaded so far.
func (c *Catalog) Databases() (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, t := range c.tables {
		if t.Missing == "" && !slices.Contains(names, name.Database) {
			names = append(names, name.Database)
		}
	}
	return names
}

// Referring returns the tables of parent's database that may have a foreign key to it.
func (c *Catalog) Referring(ctx context.Context, parent Name) (tables []*Table, _ error) {
	rows, err := conn.Rows(ctx, c.server, "SHOW TABLES FROM "+conn.Identifier(parent.Database))
	if err != nil {
		return nil, err
	}
	reference := strings.ToLower("REFERENCES " + conn.Identifier(parent.Table))
	for _, row := range rows {
		name := Name{parent.Database, row[0]}
		definition, _, err := c.showCreate(ctx, name)
		if err != nil {
			return nil, err
		}
		if strings.Contains(strings.ToLower(definition), reference) {
			t, err := c.Table(ctx, name)
			if err != nil {
				return nil, err
			}
			tables = append(tables, t)
		}
	}
	return tables, nil
}

// Check returns pipeline.ErrReplan if a table has changed since it was loaded.
// It waits for DDL that is logged but not yet committed.
func (c *Catalog) Check(ctx context.Context) error {
	c.mu.Lock()
	tables := slices.Collect(maps.Values(c.tables))
	c.mu.Unlock()
	for _, t := range tables {
		definition, _, err := c.showCreate(ctx, t.Name)
		if err != nil {
			return err
		}
		if definition != t.definition {
			return fmt.Errorf("%w: table %s has changed", pipeline.ErrReplan, t.Name)
		}
	}
	return nil
}

var autoIncrement = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

func (c *Catalog) showCreate(ctx context.Context, name Name) (definition, missing string, err error) {
	row, err := c.server.Row(ctx, "SHOW CREATE TABLE "+name.SQL())
	switch {
	case conn.Is(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR, mysql.ER_WRONG_TABLE_NAME, mysql.ER_WRONG_DB_NAME, mysql.ER_TOO_LONG_IDENT):
		return "", fmt.Sprintf("there is no table %s; check its name", name), nil
	case conn.Is(err, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR):
		return "", fmt.Sprintf("%s is not a table that user %q may read; check its name and that it is no view, or GRANT SELECT ON %s", name, c.server.User, name.SQL()), nil
	case err != nil:
		return "", "", err
	case len(row) != 2:
		return "", fmt.Sprintf("%s is a view, whose changes are not logged; name its table, and use include and where", name), nil
	}
	return autoIncrement.ReplaceAllString(row[1], ""), "", nil
}

func (c *Catalog) load(ctx context.Context, name Name) (t *Table, err error) {
	t = &Table{Name: name}
	if t.definition, t.Missing, err = c.showCreate(ctx, name); err != nil || t.Missing != "" {
		return t, err
	}
	which := " WHERE TABLE_SCHEMA = " + conn.Text(name.Database) + " AND TABLE_NAME = " + conn.Text(name.Table)
	row, err := c.server.Row(ctx, "SELECT ENGINE, TABLE_ROWS FROM information_schema.TABLES"+which)
	if err != nil {
		return nil, err
	}
	t.Transactional, t.Estimate = strings.EqualFold(row[0], "InnoDB"), number(row[1])
	columns, err := conn.Rows(ctx, c.server, "SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, EXTRA, GENERATION_EXPRESSION, "+
		"CHARACTER_SET_NAME, COLLATION_NAME, CHARACTER_MAXIMUM_LENGTH FROM information_schema.COLUMNS"+which+" ORDER BY ORDINAL_POSITION")
	if err != nil {
		return nil, err
	}
	for _, row := range columns {
		column := Typed(row[0], row[1])
		column.Nullable, column.Invisible, column.Generation = row[2] == "YES", strings.Contains(row[3], "INVISIBLE"), row[4]
		column.Charset, column.Collation, column.Length = row[5], row[6], number(row[7])
		column.AutoUpdates = strings.Contains(strings.ToLower(row[3]), "on update")
		// MariaDB's JSON is text with this constraint.
		if column.Kind == Text && strings.Contains(t.definition, "CHECK (json_valid("+conn.Identifier(column.Name)+"))") {
			column.Kind = JSON
		}
		t.Columns = append(t.Columns, column)
	}
	if err := c.loadIndexes(ctx, t); err != nil {
		return nil, err
	}
	t.ForeignKeys = c.parseForeignKeys(t)
	if again, _, err := c.showCreate(ctx, name); err != nil || again == t.definition {
		return t, err
	}
	return nil, fmt.Errorf("%w: it changed meanwhile", pipeline.ErrReplan)
}

// number reads NULL as zero.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func (c *Catalog) loadIndexes(ctx context.Context, t *Table) error {
	const nonUnique, name, sequence, columnName, direction, prefix, method, shown = 1, 2, 3, 4, 5, 7, 10, 13
	parts, err := conn.Rows(ctx, c.server, "SHOW INDEX FROM "+t.Name.SQL())
	if err != nil {
		return err
	}
	hidden := "NO" // the column is MySQL's Visible, or MariaDB's Ignored
	if c.server.MariaDB {
		hidden = "YES"
	}
	var index *Index
	for _, part := range parts {
		column := t.Column(part[columnName])
		t.HiddenColumns = t.HiddenColumns || column == nil || part[method] == "HASH"
		if part[name] == "PRIMARY" && column != nil {
			t.Key, t.KeyIndex = append(t.Key, column), part[name]
		}
		if part[sequence] == "1" {
			index = nil
			if column != nil && part[method] == "BTREE" && (len(part) <= shown || part[shown] != hidden) {
				t.Indexes = append(t.Indexes, Index{Name: part[name], Unique: part[nonUnique] == "0", Ordered: true})
				index = &t.Indexes[len(t.Indexes)-1]
			}
		}
		switch {
		case index == nil:
		case column == nil:
			index.Unique, index.Ordered, index = false, false, nil
		default:
			index.Columns = append(index.Columns, column)
			index.Ordered = index.Ordered && part[direction] == "A" && part[prefix] == ""
		}
	}
	return nil
}

const quotedName = "`(?:[^`]|``)+`"

var (
	namePattern       = regexp.MustCompile(quotedName)
	foreignKeyPattern = regexp.MustCompile(strings.ReplaceAll(
		`(?m)^\s*CONSTRAINT (NAME) FOREIGN KEY \(((?:NAME|[, ])+)\) REFERENCES ((?:NAME|\.)+) \(((?:NAME|[, ])+)\)(.*)$`, "NAME", quotedName))
)

// parseForeignKeys reads the definition, because information_schema hides
// foreign keys from a user who may only select.
func (c *Catalog) parseForeignKeys(t *Table) (keys []ForeignKey) {
	for _, match := range foreignKeyPattern.FindAllStringSubmatch(t.definition, -1) {
		parent := append([]string{t.Name.Database}, unquote(match[3])...)
		parent = parent[len(parent)-2:]
		keys = append(keys, ForeignKey{
			Name: unquote(match[1])[0], Columns: t.Lookup(unquote(match[2])),
			Parent: c.Canonical(Name{parent[0], parent[1]}), Referenced: unquote(match[4]),
			OnDelete: actionOf(match[5], "ON DELETE "), OnUpdate: actionOf(match[5], "ON UPDATE "),
		})
	}
	return keys
}

func unquote(list string) []string {
	names := namePattern.FindAllString(list, -1)
	for i, name := range names {
		names[i] = strings.ReplaceAll(name[1:len(name)-1], "``", "`")
	}
	return names
}

func actionOf(clauses, event string) Action {
	switch {
	case strings.Contains(clauses, event+"CASCADE"):
		return Cascade
	case strings.Contains(clauses, event+"SET "):
		return SetNull
	default:
		return Nothing
	}
}

// ParseName reads "table" or "database.table". A part that has a dot in it is
// written in backticks.
func ParseName(text, defaultDatabase string) Name {
	parts := []string{""}
	quoted := false
	for i := 0; i < len(text); i++ {
		switch last := &parts[len(parts)-1]; {
		case quoted && strings.HasPrefix(text[i:], "``"):
			*last += "`"
			i++
		case text[i] == '`' && (quoted || *last == ""):
			quoted = !quoted
		case text[i] == '.' && !quoted && len(parts) == 1:
			parts = append(parts, "")
		default:
			*last += text[i : i+1]
		}
	}
	if len(parts) == 1 {
		return Name{defaultDatabase, parts[0]}
	}
	return Name{parts[0], parts[1]}
}
