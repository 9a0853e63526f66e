package translate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// overColumns returns a template over the result's columns for one over fields, or "".
func (x *Index) overColumns(over string) string {
	return x.fill(over, func(f *field) string {
		if f.column == "" || f.is(schema.Date) {
			return f.id
		}
		return "{" + f.column + "}"
	})
}

// defineRouting routes a child by its parent, as the engine did, unless it had a routing of its own.
func (x *Index) defineRouting() {
	over := cmp.Or(x.Routing, x.Parent)
	switch routing := x.overColumns(over); {
	case over == "":
		return
	case !strings.Contains(routing, "{"):
		x.Notes.Omit("routing by %s, which is not made of the columns", shown(over))
	default:
		x.definition.Routing = oneColumn.ReplaceAllString(routing, "$1")
		x.noteTexts("the routing", over)
		x.Notes.Add("A row whose routing is NULL or empty is listed as a failure.")
	}
	if x.Parent != "" && x.Joins == nil {
		x.Notes.Omit("the link to the parent %s, since _parent is gone from the engine. For has_child and has_parent, add a join field", shown(x.Parent))
	}
}

// defineJoins computes each join field.
func (x *Index) defineJoins() {
	for _, join := range x.Joins {
		members := "'name', " + migrate.Literal(join.Relation)
		if join.Parent != "" {
			column := oneColumn.FindStringSubmatch(x.overColumns(join.Parent))
			if column == nil {
				x.Obstacles.Add("the parent %s of its join field %s is not a column", shown(join.Parent), join.Field)
				continue
			}
			members += ", 'parent', CAST(" + conn.Identifier(column[1]) + " AS CHAR)"
		}
		x.definition.Computed[join.Field] = model.Computed{SQL: "JSON_OBJECT(" + members + ")"}
		x.definition.Fields[join.Field] = model.FieldForm{As: "json"}
	}
}

// mapJoins maps a join field if the file leaves no doubt about its relations: one parent, and one child.
// A second child could be the first one's.
func (x *Index) mapJoins() {
	parents, children := map[string][]string{}, map[string][]string{}
	fields := map[string]bool{}
	for _, source := range x.eachSource() {
		for _, join := range source.Joins {
			relations := children
			fields[join.Field] = true
			if join.Parent == "" {
				relations = parents
			}
			if !slices.Contains(relations[join.Field], join.Relation) {
				relations[join.Field] = append(relations[join.Field], join.Relation)
			}
		}
	}
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		if len(parents[field]) == 1 && len(children[field]) == 1 {
			x.mapped[field] = fieldMapping{Type: "join", Relations: map[string][]string{parents[field][0]: children[field]}}
		} else {
			x.Notes.Omit("the mapping of the join field %s. Copy it under mappings, or the field is only stored", field)
		}
	}
}
