package schema

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/sqltext"
)

// Function is a stored function as it was when it was loaded.
type Function struct {
	Name Name
	// Missing is why its text could not be loaded.
	Missing *Absence
	// Definition starts with the word FUNCTION. Mode is the sql_mode that it runs in.
	Definition string
	Mode       sqltext.Mode
	Aggregate  bool
}

// Function returns a stored function. A name without a database is in the sessions' own.
func (c *Catalog) Function(ctx context.Context, name Name) (*Function, error) {
	if name.Database == "" {
		name.Database = c.server.Database
	}
	name = c.Canonical(Name{name.Database, strings.ToLower(name.Table)})
	c.noteUnrecorded()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.functions[name] == nil {
		f, err := c.loadFunction(ctx, name)
		if err != nil {
			return nil, err
		}
		c.functions[name] = f
	}
	return c.functions[name], nil
}

func (c *Catalog) loadFunction(ctx context.Context, name Name) (*Function, error) {
	f := &Function{Name: name}
	row, err := c.server.Row(ctx, "SHOW CREATE FUNCTION "+name.SQL())
	switch {
	case conn.Denied(err) || conn.Is(err, mysql.ER_SP_DOES_NOT_EXIST, mysql.ER_BAD_DB_ERROR, mysql.ER_WRONG_DB_NAME, mysql.ER_SP_WRONG_NAME, mysql.ER_TOO_LONG_IDENT):
		f.Missing = &Absence{
			Cause: strings.ToUpper(name.Table) + "() is not among the functions that are known to depend on their arguments alone, nor a stored one that the user may run",
			Fix:   "check its name, GRANT EXECUTE ON FUNCTION " + name.SQL() + ", or store its value in a column",
		}
	case err != nil:
		return nil, fmt.Errorf("reading stored function %s: %w", name, err)
	case row[2] == "":
		f.Missing = &Absence{
			Cause: fmt.Sprintf("user %q may not read the text of stored function %s, which alone shows that it reads no table and when it is replaced", c.server.User, name),
			Fix:   "GRANT SHOW_ROUTINE ON *.* or, before MySQL 8, SELECT ON mysql.proc",
		}
		if c.server.MariaDB {
			f.Missing.Fix = "GRANT SELECT ON mysql.proc"
		}
	default:
		f.Mode = sqltext.Mode(row[1])
		tokens := f.Mode.Tokenize(row[2])
		word := tokens.Find(0, "FUNCTION")
		f.Definition, f.Aggregate = row[2][tokens.Get(word).Start:], tokens.Get(word-1).Is("AGGREGATE")
	}
	return f, nil
}

// CheckFunctions returns model.ErrReplan if a stored function has changed since it was loaded.
func (c *Catalog) CheckFunctions(ctx context.Context) error {
	for _, was := range c.loadedFunctions() {
		now, err := c.loadFunction(ctx, was.Name)
		if err != nil {
			return err
		}
		if now.Definition != was.Definition || now.Mode != was.Mode {
			return fmt.Errorf("%w: stored function %s has changed", model.ErrReplan, was.Name)
		}
	}
	return nil
}

func (c *Catalog) loadedFunctions() []*Function {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.functions))
}
