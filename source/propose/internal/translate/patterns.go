package translate

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/tablepattern"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// expand returns what stands for an index that has a pattern: an index for each table, or else
// itself, with the first table standing for all. The old tool looked for the pattern anywhere in a name.
func (x *Index) expand(ctx context.Context, setting plan.Setting, notes *migrate.Notes) ([]*Index, error) {
	anywhere := ".*(?:" + x.Pattern + ").*"
	x.tables = []string{x.entryFor(x.Pattern)}
	whole, err := matching(ctx, setting, x.tables[0])
	if err != nil {
		return nil, err
	}
	tables, err := matching(ctx, setting, x.entryFor(anywhere))
	switch {
	case err != nil:
		return nil, err
	case len(tables) == 0:
		return nil, model.Mistake("tables", "%s matches no table that the user can see", x.Pattern).Fix("check the grants")
	case x.PerTable || x.Except != nil:
		notes.Add("The tables that match %s are listed as they are today. Add later ones yourself.", x.Pattern)
		return x.eachTable(ctx, setting, tables, notes)
	case len(tables) > len(whole):
		x.tables = []string{x.entryFor(anywhere)}
	}
	x.Table = tables[0].Table
	x.Notes.Add("The fields were worked out from %s.", x.Table)
	return []*Index{x}, nil
}

// entryFor returns the entry of `tables` for a pattern in the index's database.
func (x *Index) entryFor(pattern string) string {
	if x.Database != "" {
		return regexp.QuoteMeta(x.Database) + `\.(?:` + pattern + ")"
	} else if !tablepattern.IsPattern(pattern) {
		return "(?:" + pattern + ")"
	}
	return pattern
}

func matching(ctx context.Context, setting plan.Setting, entry string) ([]schema.Name, error) {
	pattern, err := tablepattern.Compile(entry, setting.Server.FoldsNames)
	if err != nil {
		return nil, model.AtKey("tables", err)
	}
	return setting.Catalog.Matching(ctx, pattern)
}

func (x *Index) eachTable(ctx context.Context, setting plan.Setting, tables []schema.Name, notes *migrate.Notes) (each []*Index, _ error) {
	if len(tables) > migrate.MaxSources {
		return nil, model.Mistake("tables", "%s matches more than %d tables", x.Pattern, migrate.MaxSources).Fix("list those that you search")
	}
	for _, name := range tables {
		if slices.ContainsFunc(x.Except, func(table string) bool { return strings.EqualFold(table, name.Table) }) {
			continue
		}
		table, err := setting.Catalog.Table(ctx, name)
		if err != nil {
			return nil, err
		}
		one := newIndex(x.Index, x.tool, setting)
		one.Table, one.Pattern = name.Table, ""
		if x.PerTable {
			one.Name = strings.ToLower(name.Table)
		}
		if table.HasPrimaryKey() {
			each = append(each, one)
		} else {
			notes.Omit("the table %s, which the old tool could not copy without a primary key", name.Table)
		}
	}
	return each, nil
}
