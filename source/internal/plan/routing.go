package plan

import (
	"strings"

	"github.com/tidemark/tidemark/source/internal/render"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// bindRouting has the routing read with the root's fields, so that both come from one view of the row.
func (b *binder) bindRouting(root *part) error {
	template := b.definition.Routing
	if template == "" {
		return nil
	}
	if !strings.ContainsAny(template, "{}") {
		template = "{" + template + "}"
	}
	sql, err := b.templateSQL(root, b.key+".routing", template)
	if err != nil {
		return err
	}
	f := render.NewField("_routing", schema.Typed("_routing", "text"), sql, "", b.Zone)
	f.Conversions, root.node.Routing = " from "+sql, f
	return nil
}
