package schema

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
)

// Catalog loads each table once in a term, so all that is planned from it agrees.
type Catalog struct {
	*contents
	// inputs is nil unless the catalog is from Recording.
	inputs *Inputs
}

type contents struct {
	// Zone is the application's, or nil for UTC. It is set before any table is loaded.
	Zone Converter

	server    *conn.Server
	mu        sync.Mutex
	tables    map[Name]*Table
	listings  map[string]listing
	functions map[Name]*Function
	// twins has a table for each structure that shards have.
	twins map[string]*Table
	// accepted has a digest of each query that MySQL has prepared for one of those structures.
	accepted map[[sha256.Size]byte]bool
	grants   *databaseGrants
	// earlier has the tables of earlier terms that this one has not asked for.
	earlier map[Name]*Table
	// grantsChanged is set once the user was found to have other columns to read than were loaded.
	grantsChanged atomic.Bool
}

// NewCatalog returns an empty catalog.
func NewCatalog(server *conn.Server) *Catalog {
	return &Catalog{contents: &contents{
		server: server, tables: map[Name]*Table{}, listings: map[string]listing{}, twins: map[string]*Table{}, earlier: map[Name]*Table{},
		functions: map[Name]*Function{}, accepted: map[[sha256.Size]byte]bool{}, grants: &databaseGrants{},
	}}
}

// Canonical returns the one form of name that the catalog uses.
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
	if c.tables[name] == nil {
		definition, missing, err := c.showCreate(ctx, name)
		if err != nil {
			return nil, unreadSchema(name, err)
		}
		if err := c.add(ctx, &Table{Name: name, definition: definition, Missing: missing}); err != nil {
			return nil, err
		}
	}
	if c.inputs != nil {
		c.inputs.tables = append(c.inputs.tables, c.tables[name])
	}
	return c.tables[name], nil
}

// add loads a table of which only SHOW CREATE TABLE is known. The caller holds c.mu.
func (c *Catalog) add(ctx context.Context, shown *Table) error {
	name := shown.Name
	t, err := c.load(ctx, shown)
	if err != nil {
		return unreadSchema(name, err)
	}
	c.tables[name] = t
	delete(c.earlier, name)
	return nil
}

func unreadSchema(name Name, err error) error {
	return fmt.Errorf("reading the schema of %s: %w", name, err)
}

// Exists reports whether there is such a table that the user may read. It does
// not load the table, so a change to it ends no plan.
func (c *Catalog) Exists(ctx context.Context, name Name) (bool, error) {
	c.noteUnrecorded()
	definition, _, err := c.showCreate(ctx, name)
	return definition != "", err
}

// Databases returns those that hold the tables loaded so far.
func (c *Catalog) Databases() (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, t := range c.tables {
		if t.Missing == nil && !slices.Contains(names, name.Database) {
			names = append(names, name.Database)
		}
	}
	return names
}

// Referring returns the tables of parent's database that may have a foreign key to it.
func (c *Catalog) Referring(ctx context.Context, parent Name) ([]*Table, error) {
	rows, err := conn.Rows(ctx, c.server, "SHOW TABLES FROM "+conn.Identifier(parent.Database))
	if err != nil {
		return nil, err
	}
	reference := strings.ToLower("REFERENCES " + conn.Identifier(parent.Table))
	names := lists.Map(rows, func(row []string) Name { return Name{parent.Database, row[0]} })
	return c.loadIf(ctx, names, func(_ Name, definition string, _ *Absence) bool {
		return strings.Contains(strings.ToLower(definition), reference)
	})
}

// loadIf loads those of the named tables that are wanted, judging by their SHOW CREATE TABLE.
func (c *Catalog) loadIf(ctx context.Context, names []Name, wanted func(name Name, definition string, missing *Absence) bool) (tables []*Table, _ error) {
	for _, name := range names {
		definition, missing, err := c.showCreate(ctx, name)
		if err != nil {
			return nil, err
		}
		if wanted(name, definition, missing) {
			t, err := c.Table(ctx, name)
			if err != nil {
				return nil, err
			}
			tables = append(tables, t)
		}
	}
	return tables, nil
}

func (c *Catalog) loaded() []*Table {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.tables))
}

// Check returns model.ErrReplan if a table, what the user may read of it, a stored function, or what a pattern
// matches has changed since it was loaded. It waits for DDL that is logged but not yet committed.
func (c *Catalog) Check(ctx context.Context) error { return c.check(ctx, c.loaded()) }

func (c *Catalog) check(ctx context.Context, tables []*Table) error {
	if err := c.checkListings(ctx); err != nil {
		return err
	}
	if err := c.CheckFunctions(ctx); err != nil {
		return err
	}
	grants := &databaseGrants{}
	return EachTable(len(tables), func(i int) error {
		t := tables[i]
		definition, _, err := c.showCreate(ctx, t.Name)
		if err != nil {
			return err
		}
		if err := c.compare(ctx, t, definition, grants); err != nil {
			return err
		}
		return c.checkLabels(ctx, t)
	})
}

var autoIncrement = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

func (c *Catalog) showCreate(ctx context.Context, name Name) (definition string, missing *Absence, err error) {
	row, err := c.server.Row(ctx, "SHOW CREATE TABLE "+name.SQL())
	switch {
	case conn.Is(err, mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR, mysql.ER_WRONG_TABLE_NAME, mysql.ER_WRONG_DB_NAME, mysql.ER_TOO_LONG_IDENT):
		return "", &Absence{Cause: fmt.Sprintf("there is no table %s", name), Fix: "check its name"}, nil
	case conn.Is(err, mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR):
		return "", &Absence{
			Cause: fmt.Sprintf("%s is not a table that user %q may read", name, c.server.User), Fix: "check its name, or GRANT SELECT ON " + name.SQL(), Denied: true,
		}, nil
	case conn.Is(err, mysql.ER_PARSE_ERROR): // as of a view with a common table expression that it does not use
		return "", &Absence{Cause: fmt.Sprintf("MySQL cannot read its own definition of %s (%v)", name, err), Fix: "create it again in a simpler form"}, nil
	case conn.Is(err, mysql.ER_UNKNOWN_PARTITION, mysql.ER_PARTITION_CLAUSE_ON_NONPARTITIONED):
		return "", &Absence{Cause: fmt.Sprintf("view %s names a partition that is gone", name), Fix: "restore the partition, or change the view"}, nil
	case err != nil:
		return "", nil, err
	case len(row) != 2:
		return row[1], &Absence{Cause: fmt.Sprintf("%s is a view", name), Fix: "name its table"}, nil
	}
	return autoIncrement.ReplaceAllString(row[1], ""), nil, nil
}

// where selects a table's rows in information_schema.
func where(name Name) string {
	return " WHERE TABLE_SCHEMA = " + conn.Text(name.Database) + " AND TABLE_NAME = " + conn.Text(name.Table)
}

func (c *Catalog) load(ctx context.Context, t *Table) (*Table, error) {
	name := t.Name
	if t.Missing != nil && t.definition != "" {
		if was := c.earlier[name]; was != nil && was.definition == t.definition {
			return was, nil
		}
		t.View = parseView(t.definition)
		return t, nil
	}
	if t.Missing != nil {
		return t, c.explainDenial(ctx, t)
	}
	if kept, err := c.keep(ctx, t); kept != nil || err != nil {
		return kept, err
	}
	if c.loadAsTwin(ctx, t) {
		return t, nil
	}
	readable, err := c.readableColumns(ctx, name)
	if err != nil {
		return nil, err
	}
	which := where(name)
	row, err := c.server.Row(ctx, "SELECT ENGINE, TABLE_ROWS, TABLE_TYPE FROM information_schema.TABLES"+which)
	if err != nil {
		return nil, err
	}
	t.Engine, t.Estimate = strings.ToUpper(row[0]), number(row[1])
	t.Transactional, t.Versioned = t.Engine == "INNODB", row[2] == "SYSTEM VERSIONED"
	columns, err := conn.Rows(ctx, c.server, "SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, EXTRA, GENERATION_EXPRESSION, "+
		"CHARACTER_SET_NAME, COLLATION_NAME, CHARACTER_MAXIMUM_LENGTH, COLUMN_KEY FROM information_schema.COLUMNS"+which+" ORDER BY ORDINAL_POSITION")
	if err != nil {
		return nil, err
	}
	var outsideKey Key
	for _, row := range columns {
		if !slices.Contains(readable, row[0]) {
			continue
		}
		column := Typed(row[0], row[1])
		if row[8] != "PRI" {
			outsideKey = append(outsideKey, column)
		}
		column.Nullable, column.Invisible, column.Generation = row[2] == "YES", strings.Contains(row[3], "INVISIBLE"), row[4]
		column.Charset, column.Collation, column.Length = row[5], row[6], number(row[7])
		column.AutoUpdates = strings.Contains(strings.ToLower(row[3]), "on update")
		// MariaDB's JSON is text with this constraint.
		if column.Kind == Text && strings.Contains(t.definition, "CHECK (json_valid("+conn.Identifier(column.Name)+"))") {
			column.Kind = JSON
		}
		t.Columns = append(t.Columns, column)
	}
	t.Layout = layoutOf(t)
	t.HiddenColumns = t.Versioned && t.RowEnd() == nil
	if err := c.loadIndexes(ctx, t, outsideKey); err != nil {
		return nil, err
	}
	if err := c.loadLabels(ctx, t); err != nil {
		return nil, err
	}
	t.ForeignKeys = c.parseForeignKeys(t)
	again, _, err := c.showCreate(ctx, name)
	if err != nil {
		return nil, err
	}
	if again != t.definition {
		return nil, fmt.Errorf("%w: it changed meanwhile", model.ErrReplan)
	}
	t.restate(c.Zone, c.server.MariaDB)
	c.offerAsTwin(t)
	return t, nil
}

// number reads NULL as zero.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

const quotedName = "`(?:[^`]|``)+`"

var (
	namePattern       = regexp.MustCompile(quotedName)
	tableNamePattern  = regexp.MustCompile(quotedName + `(?:\.` + quotedName + `)?`)
	foreignKeyPattern = regexp.MustCompile(strings.ReplaceAll(
		`(?m)^\s*CONSTRAINT (NAME) FOREIGN KEY \(((?:NAME|[, ])+)\) REFERENCES ((?:NAME|\.)+) \(((?:NAME|[, ])+)\)(.*)$`, "NAME", quotedName))
)

// parseForeignKeys reads the definition, because information_schema hides
// foreign keys from a user who may only select.
func (c *Catalog) parseForeignKeys(t *Table) (keys []ForeignKey) {
	if !strings.Contains(t.definition, " FOREIGN KEY ") {
		return nil
	}
	for _, match := range foreignKeyPattern.FindAllStringSubmatch(t.definition, -1) {
		keys = append(keys, ForeignKey{
			Name: unquote(match[1])[0], Columns: t.Lookup(unquote(match[2])),
			Parent: c.qualified(match[3], t.Name.Database), Referenced: unquote(match[4]),
			OnDelete: actionOf(match[5], "ON DELETE "), OnUpdate: actionOf(match[5], "ON UPDATE "),
		})
	}
	return keys
}

// qualified reads a table's name in the definition of a table in database.
func (c *Catalog) qualified(written, database string) Name {
	parts := append([]string{database}, unquote(written)...)
	return c.Canonical(Name{parts[len(parts)-2], parts[len(parts)-1]})
}

func unquote(list string) []string {
	names := namePattern.FindAllString(list, -1)
	return lists.Map(names, func(name string) string { return strings.ReplaceAll(name[1:len(name)-1], "``", "`") })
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
