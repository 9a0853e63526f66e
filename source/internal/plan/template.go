package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/docid"
	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// bindTemplateFields adds the fields that are given by a template.
func (b *binder) bindTemplateFields(root *part) error {
	for _, name := range slices.Sorted(maps.Keys(b.definition.Fields)) {
		key, template := b.key+".fields."+name, b.definition.Fields[name].Template
		if template == "" {
			continue
		}
		if strings.Contains(name, ".") {
			return model.Mistake(key, "a template adds a field only at the top of the document").Fix("give it a name without a dot")
		}
		sql, err := b.templateSQL(root, key+".template", template)
		if err != nil {
			return err
		}
		at := root.placeOf(name)
		b.formAt(at)
		f := render.NewField(name, schema.Typed(name, "text"), sql, at.mapping.Type, b.Zone)
		f.IndexType, f.Conversions = "keyword", " from "+sql
		if err := root.addField(key, f); err != nil {
			return err
		}
	}
	return nil
}

// templateSQL returns an expression for text with the root's columns and the shard's
// variables in braces. It is NULL if one of the columns is.
func (b *binder) templateSQL(root *part, key, template string) (string, error) {
	parts := []docid.Part{{Text: template}}
	if strings.ContainsAny(template, "{}") {
		var err error
		parts, err = docid.Parse(template, func(name string) ([]docid.Part, error) {
			if text, isVariable := b.Shard.Variables[name]; isVariable {
				return []docid.Part{{Text: text}}, nil
			}
			c, err := root.column(key, name)
			return []docid.Part{{Column: c}}, err
		})
		if err != nil {
			return "", model.AtKey(key, err)
		}
	}
	var operands []string
	for _, part := range parts {
		switch c := part.Column; {
		case c == nil:
			operands = append(operands, conn.Text(part.Text))
			continue
		case c.Kind == schema.Binary:
			operands = append(operands, "LOWER(HEX("+c.Of(root.step.Alias)+"))")
		case c.Kind == schema.Bit:
			operands = append(operands, c.Encoding(c.Of(root.step.Alias)))
		default:
			operands = append(operands, "CONVERT("+c.Of(root.step.Alias)+" USING utf8mb4)")
		}
		root.use.Read(part.Column)
	}
	return "CONCAT(" + strings.Join(operands, ", ") + ")", nil
}
