package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/statement"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// idReader gathers the parts of an id, and the one table that they come from.
type idReader struct {
	*binder
	top *part
	// key is the place in the configuration that gives the id.
	key  string
	root *watch.Use
	// mixed is set once columns of two tables were named.
	mixed bool
}

func (b *binder) bindID(ctx context.Context, top *part) error {
	r := &idReader{binder: b, top: top, key: b.key + ".id"}
	ids, err := r.template()
	if err != nil {
		return err
	}
	index := r.root.Table.KeyIndex
	if !slices.Equal(ids.Key, r.root.Table.Key) {
		if index, err = r.uniqueIndex(ids.Key); err != nil {
			return err
		}
	}
	b.graph.IDs, top.step.Key, top.step.KeyIndex = ids, ids.Key, index
	b.graph.UniqueInID = uniquePart(r.root.Table, ids.Key, index)
	r.root.Read(ids.Key...)
	if top.statement == nil {
		return nil
	}
	err = b.restrictToRoot(ctx, top, r.root)
	top.step.Key = top.table.Key
	return err
}

// uniquePart returns the fewest of an id's columns that tell rows apart, or nil if it takes them all. index is the id's own.
func uniquePart(t *schema.Table, id schema.Key, index string) (fewest schema.Key) {
	for _, candidate := range t.Indexes {
		part := schema.Key(lists.Filter(candidate.Columns, func(c *schema.Column) bool { return slices.Contains(id, c) }))
		unique := candidate.Name == index || candidate.Unique && len(part) == len(candidate.Columns)
		if unique && len(part) > 0 && len(part) < len(id) && (fewest == nil || len(part) < len(fewest)) {
			fewest = part
		}
	}
	return fewest
}

// uniqueIndex returns the index by which an id's columns lead to one row. They may be more than the index has, and
// may lack those that the definition holds constant. A row is read by all of them, so an id that it once had finds none.
func (r *idReader) uniqueIndex(columns schema.Key) (string, error) {
	t := r.root.Table
	index := cmp.Or(t.UniqueIndex(columns), t.UniqueIndexAmong(columns))
	if index == "" {
		constants := lists.Filter(r.analyser.Constants(r.top.relation, r.definition.Where), func(o statement.Origin) bool { return o.Use == r.root })
		index = t.UniqueIndexAmong(slices.Concat(columns, lists.Map(constants, func(o statement.Origin) *schema.Column { return o.Column })))
	}
	nullable, hasNullable := lists.Find(columns, func(c *schema.Column) bool { return c.Nullable })
	switch {
	case index == "" || columns.UnsupportedColumn() != nil:
		return "", model.Mistake(r.key, "(%s) is not a unique key of %s whose columns are NOT NULL, so an id would not lead back to one row", strings.Join(columns.Names(), ", "), t.Name).
			Fix("use all the columns of such a key, such as {%s}", strings.Join(t.Key.Names(), "}-{"))
	case hasNullable:
		return "", model.Mistake(r.key, "(%s) is not a unique key of %s whose columns are NOT NULL: a row with NULL in %s would have no id", strings.Join(columns.Names(), ", "), t.Name, nullable.Name).
			Fix("make that column NOT NULL, or use a key such as {%s}", strings.Join(t.Key.Names(), "}-{"))
	}
	return index, nil
}

func (r *idReader) template() (ids docid.Template, err error) {
	var parts []docid.Part
	if output, selected := r.top.output(idColumn); r.definition.ID != "" {
		parts, err = docid.Parse(r.definition.ID, r.named)
	} else if selected {
		parts, err = r.selected(output)
	}
	if err != nil {
		return ids, r.asMistake(err)
	}
	if err := r.checkRoot(); err != nil {
		return ids, err
	}
	for _, part := range parts {
		if c := part.Column; part.Printed && !c.ReadsBack() {
			return ids, model.Mistake(r.key, "as text, %s of type %s would not lead back to a row", c.Name, c.Type).
				Fix("select the column itself, and give the index an id such as product-{%s}", c.Name)
		}
	}
	if parts == nil {
		for _, c := range r.root.Table.Key {
			parts = append(parts, docid.Part{Text: ":"}, r.partOf(statement.Origin{Use: r.root, Column: c}))
		}
		parts = parts[1:]
		if !slices.ContainsFunc(parts, func(p docid.Part) bool { return p.UUID }) {
			return docid.OfKey(r.root.Table.Key), nil
		}
	}
	if ids, err = docid.New(parts); err == nil && len(ids.Key) == 0 {
		err = errors.New("it has no column")
	}
	return ids, r.asMistake(err)
}

func (r *idReader) asMistake(err error) error {
	if err == nil || model.IsError[*model.ConfigError](err) {
		return err
	}
	return model.Mistake(r.key, "%v", err).Fix("write a column's name, or a template such as product-{sku} or {shop}:{sku}")
}

func (r *idReader) likelyRoot() *watch.Use {
	if r.top.statement == nil {
		return r.top.use
	}
	return r.top.statement.LikelyRoot()
}

func (r *idReader) checkRoot() error {
	if r.mixed {
		return model.Mistake(r.key, "the id has columns of two tables, so it would not lead back to one row").Fix("use the key of one table")
	}
	if r.root == nil {
		r.root = r.likelyRoot()
	}
	if r.top.statement == nil {
		return requireKey(r.top.key+".table", r.root.Table)
	}
	if err := r.top.statement.CheckRoot(r.root); err != nil {
		return err
	}
	return requireKey(r.top.statementKey, r.root.Table)
}

// named returns the parts for a name in a template: a column of the result, or else of the likely root.
func (r *idReader) named(name string) ([]docid.Part, error) {
	if text, isVariable := r.Shard.Variables[name]; isVariable {
		return []docid.Part{{Text: text}}, nil
	}
	output, selected := r.top.output(name)
	if root := r.likelyRoot(); !selected && root != nil {
		c, err := columnOf(root.Table, r.key, name)
		output.Origin = (statement.Origin{Use: root, Column: c})
		if err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(output.ID, func(part statement.IDPart) bool { return part.Use != nil }) {
		return lists.Map(output.ID, r.idPart), nil
	}
	if output.Use == nil {
		if err := r.checkRoot(); err != nil {
			return nil, err
		}
		return nil, model.Mistake(r.key, "%s is not simply a table's column, so an id would not lead back to a row", name).Fix("name the columns of a unique key")
	}
	return []docid.Part{r.partOf(output.Origin)}, nil
}

func (r *idReader) selected(output statement.Output) ([]docid.Part, error) {
	r.key = r.top.statementKey
	if output.ID == nil {
		if err := r.checkRoot(); err != nil {
			return nil, err
		}
		return nil, model.Mistake(r.key, "_id would not lead back to a row").Fix("make it a unique key, or a CONCAT of such a key's columns and text")
	}
	return lists.Map(output.ID, r.idPart), nil
}

func (r *idReader) idPart(part statement.IDPart) docid.Part {
	if part.Use == nil {
		return docid.Part{Text: part.Text}
	}
	converted := r.partOf(part.Origin)
	if part.UUID {
		converted.UUID, converted.Swapped = true, part.Swapped
	} else if part.Hex {
		converted = docid.Part{Column: part.Column, Hex: true}
	}
	converted.Upper = part.Upper
	if part.Printed && part.Column.PrintsOtherwise() {
		converted.Printed = true
		r.revise("ids have MySQL's text")
	}
	return converted
}

func (r *idReader) partOf(origin statement.Origin) docid.Part {
	r.mixed, r.root = r.mixed || r.root != nil && r.root != origin.Use, origin.Use
	c, name := origin.Column, origin.Column.Name
	if r.top.statement != nil {
		name = cmp.Or(shownAs(r.top.statement, origin), name)
	}
	form, _ := r.formAt(r.top.placeOf(name))
	return docid.Part{Column: c, UUID: c.Kind == schema.Binary && strings.HasPrefix(form.As, "uuid"), Swapped: form.As == "uuid_swapped"}
}
