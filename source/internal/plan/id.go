package plan

import (
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/schema"
)

func (b *binder) bindID(root *part) error {
	if err := root.requireKey(); err != nil {
		return err
	}
	ids, err := b.template(root)
	if err != nil {
		return err
	}
	t, index := root.table, root.table.KeyIndex
	if !slices.Equal(ids.Key, t.Key) {
		if index = t.UniqueIndex(ids.Key); index == "" || slices.ContainsFunc(ids.Key, func(c *schema.Column) bool { return c.Nullable }) || ids.Key.Unspellable() != nil {
			return model.Mistake(b.key+".id", "(%s) is not a unique key of %s whose columns are NOT NULL, so an id would not lead back to one row", strings.Join(ids.Key.Names(), ", "), t.Name).
				Fix("use exactly the columns of such a key, such as {%s}", strings.Join(t.Key.Names(), "}-{"))
		}
	}
	b.graph.IDs, root.step.Key, root.step.KeyIndex = ids, ids.Key, index
	root.use.Read(ids.Key...)
	return nil
}

func (b *binder) template(root *part) (docid.Template, error) {
	key := b.key + ".id"
	partOf := func(name string) (docid.Part, error) {
		c, err := root.column(key, name)
		if err != nil {
			return docid.Part{}, err
		}
		form, _ := b.formAt(root.placeOf(c.Name))
		uuid := c.Kind == schema.Binary && strings.HasPrefix(form.As, "uuid")
		return docid.Part{Column: c, UUID: uuid, Swapped: form.As == "uuid_swapped"}, nil
	}
	var parts []docid.Part
	var err error
	if b.definition.ID != "" {
		parts, err = docid.Parse(b.definition.ID, partOf)
	} else {
		for _, c := range root.table.Key {
			part, _ := partOf(c.Name) // the key's columns are the table's
			parts = append(parts, docid.Part{Text: ":"}, part)
		}
		if parts = parts[1:]; !slices.ContainsFunc(parts, func(p docid.Part) bool { return p.UUID }) {
			return docid.OfKey(root.table.Key), nil
		}
	}
	var ids docid.Template
	if err == nil {
		ids, err = docid.New(parts)
	}
	if err != nil && !model.IsError[*model.ConfigError](err) {
		err = model.Mistake(key, "%v", err).Fix("write a column's name, or a template such as product-{sku} or {shop}:{sku}")
	}
	return ids, err
}
