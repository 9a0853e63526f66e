// Package translate turns what another tool wrote to its indexes into definitions that write the same.
package translate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/shard"
	"github.com/tidemark/tidemark/source/internal/sqltext"
	"github.com/tidemark/tidemark/source/propose/internal/draft"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// Index is one translation. If it has obstacles, it is only a start for the user.
type Index struct {
	migrate.Index
	tool migrate.Tool
	mode sqltext.Mode
	// hasRegexpReplace is false on MySQL 5.7.
	hasRegexpReplace bool
	// conditions are the parts of definition's Where.
	conditions []string
	// definition's Select has the values of the variables that SQL names.
	definition model.Definition
	columns    []*field
	fields     []*field
	// pruned is set if fields were chosen by pattern. They are then listed, so that a later column stays out.
	pruned bool
	// mapped has the fields that need a mapping of their own.
	mapped map[string]fieldMapping
	// tables takes the place of definition's Table, which is then the first that it matches.
	tables []string
	// sources is set in place of the rest if several kinds of row went to the index.
	sources []*Index
}

func newIndex(old migrate.Index, tool migrate.Tool, setting plan.Setting) *Index {
	old.Notes, old.Obstacles = slices.Clone(old.Notes), slices.Clone(old.Obstacles)
	return &Index{Index: old, tool: tool, mode: setting.Analyser().Mode, hasRegexpReplace: !setting.Server.MySQL57, mapped: map[string]fieldMapping{}}
}

// translateEach translates each table, pattern and statement of a file.
func translateEach(ctx context.Context, setting plan.Setting, old *migrate.Setup) (all []*Index, err error) {
	for _, source := range old.Indexes {
		x := newIndex(*source, old.Tool, setting)
		each := []*Index{x}
		if x.Pattern != "" {
			each, err = x.expand(ctx, setting, &old.Notes)
			if err != nil {
				all = append(all, x)
			}
			if err := x.tolerate(err); err != nil {
				return nil, err
			}
		}
		for _, one := range each {
			if err := one.tolerate(one.translate(ctx, setting)); err != nil {
				return nil, err
			}
		}
		all = append(all, each...)
	}
	return all, nil
}

// All translates a file's indexes, and tries each against the schema.
func All(ctx context.Context, setting plan.Setting, old *migrate.Setup) (indexes []*Index, _ error) {
	all, err := translateEach(ctx, setting, old)
	if err != nil {
		return nil, err
	}
	var names []string
	byName := map[string][]*Index{}
	for _, x := range all {
		byName[x.Name] = append(byName[x.Name], x)
		if len(byName[x.Name]) == 1 {
			names = append(names, x.Name)
		}
	}
	for _, name := range names {
		x := merge(byName[name])
		x.mapJoins()
		if d := x.defined(); x.Carried() && len(d.Tables)+len(d.Sources) > 0 {
			_, err := shard.New(ctx, []shard.Server{{Setting: setting, Cache: new(shard.Cache)}}, name, d)
			if err := x.tolerate(err); err != nil {
				return nil, err
			}
		}
		indexes = append(indexes, x)
	}
	return indexes, nil
}

// tolerate makes an obstacle of a mistake, and returns any other error.
func (x *Index) tolerate(err error) error {
	if !model.IsError[*model.ConfigError](err) {
		return err
	}
	x.Obstacles.Add("%s", x.withoutValues(err.Error()))
	return nil
}

// withoutValues keeps MySQL's words about a statement from showing what its variables hold.
func (x *Index) withoutValues(problem string) string {
	if x.definition.Select != "" && x.definition.Select != x.SQL && strings.Contains(problem, "near ") {
		problem, _, _ = strings.Cut(problem, "near ")
	}
	return strings.TrimRight(variables.HiderOf(migrate.ValuesIn(x.SQL, x.Hidden)).Text(problem), " .")
}

func (x *Index) translate(ctx context.Context, setting plan.Setting) error {
	x.definition.IngestPipeline = x.Pipeline
	var sql string
	switch {
	case x.Table != "":
		name := schema.Name{Database: cmp.Or(x.Database, setting.Server.Database), Table: x.Table}
		sql, x.definition.Table = "SELECT * FROM "+name.SQL(), draft.NamePart(x.Table)
		if x.Database != "" {
			x.definition.Table = draft.NamePart(x.Database) + "." + draft.NamePart(x.Table)
		}
	default:
		if x.tool == migrate.Logstash {
			whole, err := x.withoutPolling(ctx, setting)
			if err != nil {
				return err
			}
			x.SQL = whole
		}
		var unset string
		sql, unset = migrate.Expand(x.SQL, x.Hidden)
		if unset != "" {
			return model.Mistake("", "its statement needs the variable %s", unset).Fix("set it, and run init again")
		}
		x.definition.Select = sql
	}
	result, err := setting.Analyser().Select(ctx, "", sql)
	if err != nil {
		return err
	}
	x.readColumns(result)
	x.applySteps()
	x.defineID()
	x.defineRouting()
	if err := x.defineFields(); err != nil {
		return err
	}
	x.defineJoins()
	p, err := plan.New(ctx, setting, x.Name, x.definition)
	if err == nil && len(p.IDs.Key) > 1 && slices.ContainsFunc(p.IDs.Key, func(c *schema.Column) bool { return c.Kind != schema.Integer && c.Kind != schema.Date }) {
		x.Notes.Add("An id differs from the old one if a value in it holds a colon, a backslash or the separator: those are now escaped.")
	}
	return err
}

// shown is a template as the user knows it.
func shown(template string) string { return strings.ReplaceAll(template, migrate.Unwritten, "") }

// Carried reports whether the index can be used as it is.
func (x *Index) Carried() bool { return len(x.Obstacles) == 0 }

// Poll reports whether polling can follow all the indexes that are carried over. If so,
// each polls by the column that the old tool did.
func Poll(ctx context.Context, setting plan.Setting, indexes []*Index) (bool, error) {
	setting.Polled = true
	polled := map[*Index]model.Definition{}
	sources := lists.FlatMap(lists.Filter(indexes, (*Index).Carried), (*Index).eachSource)
	for _, x := range sources {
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
