package docid

import (
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Form describes the ids for a person, as in "product-{id}, where id is int".
func (t Template) Form() string {
	form := "{" + strings.Join(t.Key.Names(), "}:{") + "}"
	if !t.Plain() {
		form = strings.Join(lists.Map(t.parts, func(p Part) string {
			if p.Column == nil {
				return p.Text
			}
			return "{" + p.Column.Name + "}"
		}), "")
	}
	return form + ", where " + strings.Join(lists.Map(t.Key, func(c *schema.Column) string { return c.Name + " is " + c.Type }), " and ")
}
