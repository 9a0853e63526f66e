package plan

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Columns implements pipeline.Plan.
func (p *Plan) Columns() model.ColumnSets { return p.columns }

// defaultColumns returns the columns to show of a table whose selection lists none. Once a generation
// has kept some, any other is left out, since nobody has said that it may be published.
func (b *binder) defaultColumns(p *part, selection model.Selection, excluded schema.Key) []string {
	shown := model.ColumnSet{Include: p.use.Path, Tables: b.tablesOf(p), Every: selection.TakesEveryColumn()}
	kept, limited := b.keptColumns(p, selection)
	var added []string
	for _, c := range p.table.Columns {
		switch {
		case c.Invisible || slices.Contains(excluded, c) || p.placeOf(c.Name).unused:
		case limited && !kept.Has(c.Name):
			added = append(added, c.Name)
		case p.statement != nil && !bareName.MatchString(c.Name) && b.Hider.Text(c.Name) != c.Name:
			b.mistakes = append(b.mistakes, &model.ConfigError{
				Key: p.statementKey, Problem: "the field " + c.Name + " would have a variable's value in its name; name it with AS", Fix: "name it with AS",
			})
		default:
			shown.Names = append(shown.Names, c.Name)
		}
	}
	if len(added) > 0 {
		b.warn(p.key, "run `tidemark apply` to add them, after listing under exclude those that are to stay out",
			"%s has columns that the index was not built with, which are left out: %s", p.table.Name, strings.Join(added, ", "))
	}
	b.columns = append(b.columns, shown)
	return shown.Names
}

// keptColumns returns the columns that a part is limited to, if it is.
func (b *binder) keptColumns(p *part, selection model.Selection) (_ model.ColumnSet, limited bool) {
	kept, known := b.definition.KeptColumns.Find(0, p.use.Path)
	return kept, known && !selection.TakesEveryColumn()
}

// tablesOf names the tables in which a rename can change the name of one of a part's columns.
func (b *binder) tablesOf(p *part) []string {
	tables := []*schema.Table{p.table}
	if p.statement != nil {
		tables = tablesOf(p.statement.Uses)
	}
	names := lists.Map(tables, func(t *schema.Table) string { return t.Name.String() })
	if b.Shard.Family != "" {
		names = lists.Map(tables, func(t *schema.Table) string { return model.TableFamily(t.Name.Table) })
	}
	slices.Sort(names)
	return slices.Compact(names)
}
