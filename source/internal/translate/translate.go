// Package translate turns what another tool wrote to its indexes into definitions that write the same.
package translate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/migrate"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/statement"
)

// Index is one translation. If it has obstacles, it is only a start for the user.
type Index struct {
	migrate.Index
	tool migrate.Tool
	// definition's Select has the values of the variables that SQL names.
	definition pipeline.Definition
	columns    []*field
	fields     []*field
	booleans   []string
}

// All translates a file's indexes, and tries each against the schema.
func All(ctx context.Context, setting plan.Setting, old *migrate.Setup) (indexes []*Index, _ error) {
	for _, source := range old.Indexes {
		x := &Index{Index: *source, tool: old.Tool}
		if slices.ContainsFunc(old.Indexes, func(other *migrate.Index) bool { return other != source && other.Name == source.Name }) {
			x.Obstacles.Add("several sources wrote to it, and an index has one; give each a name of its own")
		}
		if err := x.translate(ctx, setting); model.IsError[*model.ConfigError](err) {
			x.Obstacles.Add("%s", x.withoutValues(err.Error()))
		} else if err != nil {
			return nil, err
		}
		indexes = append(indexes, x)
	}
	return indexes, nil
}

// withoutValues keeps MySQL's words about a statement from showing what its variables hold.
func (x *Index) withoutValues(problem string) string {
	if x.definition.Select != "" && x.definition.Select != x.SQL && strings.Contains(problem, "near ") {
		problem, _, _ = strings.Cut(problem, "near ")
	}
	return strings.TrimRight(problem, " .")
}

func (x *Index) translate(ctx context.Context, setting plan.Setting) error {
	if x.Routing != "" {
		x.Notes.Omit("routing by %s", shown(x.Routing))
	}
	if x.Parent != "" {
		x.Notes.Omit("the parent %s, and routing by it", shown(x.Parent))
	}
	for _, join := range x.Joins {
		x.Notes.Omit("the relation %s in the join field %s", join.Relation, join.Field)
	}
	x.definition.IngestPipeline = x.Pipeline
	var sql string
	switch {
	case x.Pattern != "":
		x.Obstacles.Add("its tables are the pattern %s, and an index reads one table", x.Pattern)
		return nil
	case x.Table != "":
		name := schema.Name{Database: cmp.Or(x.Database, setting.Server.Database), Table: x.Table}
		if sql, x.definition.Table = "SELECT * FROM "+name.SQL(), spell(x.Table); x.Database != "" {
			x.definition.Table = spell(x.Database) + "." + spell(x.Table)
		}
	default:
		if x.tool == migrate.Logstash {
			x.SQL = dropPolling(bindParameters(x.SQL, x.Parameters, x.Bound), &x.Notes, &x.Obstacles)
		}
		var unset string
		if sql, unset = migrate.Expand(x.SQL, x.Hidden); unset != "" {
			return model.Mistake("", "its statement needs the variable %s", unset).Fix("set it, and run init again")
		}
		x.definition.Select = sql
	}
	analyser := &statement.Analyser{Catalog: setting.Catalog, Database: setting.Server.Database, MariaDB: setting.Server.MariaDB}
	result, err := analyser.Select(ctx, "", sql)
	if err != nil {
		return err
	}
	x.readColumns(result.Outputs())
	for _, step := range x.Steps {
		x.apply(step)
	}
	x.defineID()
	if err := x.defineFields(); err != nil {
		return err
	}
	p, err := plan.New(ctx, setting, x.Name, x.definition)
	if err == nil && len(p.IDs.Key) > 1 && slices.ContainsFunc(p.IDs.Key, func(c *schema.Column) bool { return c.Kind != schema.Integer }) {
		x.Notes.Add("An id differs from the old one if a value in it holds a colon, a backslash or the separator: those are now escaped.")
	}
	return err
}

// shown is a template as the user knows it.
func shown(template string) string { return strings.ReplaceAll(template, migrate.Unwritten, "") }

func spell(name string) string {
	if strings.ContainsAny(name, ".`") {
		return conn.Identifier(name)
	}
	return name
}

// Carried reports whether the index can be used as it is.
func (x *Index) Carried() bool { return len(x.Obstacles) == 0 }

// Poll reports whether polling can follow all the indexes that are carried over. If so,
// each polls by the column that the old tool did.
func Poll(ctx context.Context, setting plan.Setting, indexes []*Index) (bool, error) {
	setting.Polled = true
	polled := map[*Index]pipeline.Definition{}
	for _, x := range indexes {
		if !x.Carried() {
			continue
		}
		definition := x.definition
		for _, f := range x.columns {
			if strings.EqualFold(f.column, x.Tracked) && f.is(schema.Timestamp, schema.Datetime) {
				definition.UpdatedAt = f.column
			}
		}
		p, err := plan.New(ctx, setting, x.Name, definition)
		if model.IsError[*model.ConfigError](err) {
			return false, nil
		} else if err != nil || p.Root().Scanner.Column == nil {
			return false, err
		}
		polled[x] = definition
	}
	for x, definition := range polled {
		x.definition = definition
	}
	return len(polled) > 0, nil
}
