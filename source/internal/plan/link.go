package plan

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/join"
	"github.com/tidemark/tidemark/source/internal/render"
)

// bindLink returns the part that an include's own table joins: its link table, or else its owner.
func (b *binder) bindLink(ctx context.Context, owner *part, key, path string, include model.Include) (*part, error) {
	through := include.Through
	if through == nil {
		return owner, nil
	}
	link, err := b.addTable(ctx, key+".through", path+" (link)", through.Table, owner)
	if err != nil {
		return nil, err
	}
	link.step.Link, link.use.Link = true, true
	if err := b.bindJoin(link, owner, through.Join, through.Where); err != nil {
		return nil, err
	}
	if through.HasFields() {
		return link, nil // its SQL waits for them, since they say which zone a time is compared in
	}
	return link, b.bindLinkSQL(ctx, link, include)
}

func (b *binder) bindLinkSQL(ctx context.Context, link *part, include model.Include) error {
	if err := b.bindWhere(ctx, link, include.Through.Where); err != nil {
		return err
	}
	return b.bindOrder(ctx, link, include.Through.OrderBy, include.Many)
}

// bindLinkFields adds the link table's columns and computed fields to the object of p, which is at a place.
func (b *binder) bindLinkFields(ctx context.Context, link, p *part, at place, include model.Include) error {
	through := include.Through
	if !through.HasFields() {
		return nil
	}
	link.setNode(&render.Node{}, p.placeOf)
	link.hiddenPlaceOf = at.child("through").child
	shown := model.Selection{Columns: through.Columns, NoColumns: len(through.Columns) == 0, Computed: through.Computed}
	if err := b.bindSelection(ctx, link, shown); err != nil {
		return err
	}
	for i, f := range link.node.Fields {
		passedOn := *f
		passedOn.Selected = join.LinkField(i)
		if err := p.addField(link.key, &passedOn); err != nil {
			return err
		}
	}
	return b.bindLinkSQL(ctx, link, include)
}
