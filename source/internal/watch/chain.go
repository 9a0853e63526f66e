package watch

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// chain is all the foreign keys through which a cascade can come to one foreign key of a use.
type chain struct {
	use *Use
	// hops starts with the use's own foreign key.
	hops []*hop
	// nulls is set if the use's columns may be set to NULL.
	nulls bool
}

// hop is one foreign key of a chain.
type hop struct {
	// below is the hop whose parent has this foreign key, or nil for the use's own.
	below *hop
	fk    schema.ForeignKey
	origin
	// referenced are the parent's columns, whether or not their updates cascade.
	referenced schema.Key
	// carried pairs columns of the use with those of the parent whose new values they take.
	carried schema.Join
}

// chainOf returns nil if the keys of some table on the way cannot be read.
func (g *Graph) chainOf(ctx context.Context, u *Use, fk schema.ForeignKey) (*chain, error) {
	c := &chain{use: u, nulls: fk.OnDelete == schema.SetNull || fk.OnUpdate == schema.SetNull}
	var own schema.Join
	if overlap(fk.Columns, u.Used) {
		for _, column := range fk.Columns {
			own = append(own, schema.Pair{Own: column, Parents: column})
		}
	}
	first, err := g.newHop(ctx, u, nil, fk, fk.OnDelete != schema.Nothing, own)
	if first == nil {
		return nil, err
	}
	c.hops = []*hop{first}
	visited := map[string]bool{}
	for i := 0; i < len(c.hops); i++ {
		h := c.hops[i]
		visit := fmt.Sprint(h.table.Name, h.referenced.Names(), h.deletes, h.updates.Names(), h.carried.Own().Names(), h.carried.Parents().Names())
		if visited[visit] {
			continue
		}
		visited[visit] = true
		for _, onward := range h.onward() {
			setsNull := onward.OnDelete == schema.SetNull || onward.OnUpdate == schema.SetNull
			c.nulls = c.nulls || setsNull && overlap(onward.Columns, h.carried.Parents())
			above, err := g.newHop(ctx, u, h, onward, h.passesDelete(onward), h.carried)
			if above == nil {
				return nil, err
			}
			c.hops = append(c.hops, above)
		}
	}
	return c, nil
}

// newHop returns nil if the keys cannot be read. carried is that of the table which has the foreign key.
func (g *Graph) newHop(ctx context.Context, u *Use, below *hop, fk schema.ForeignKey, deletes bool, carried schema.Join) (*hop, error) {
	child := u.Table
	if below != nil {
		child = below.table
	}
	parent, err := g.parentOf(ctx, u, fk)
	if err != nil {
		return nil, err
	}
	h := &hop{below: below, fk: fk, origin: origin{table: parent, deletes: deletes}, referenced: parent.Lookup(fk.Referenced)}
	if h.referenced == nil || !parent.Unique(h.referenced) || !givesKeys(parent, h.referenced) || !givesKeys(child, fk.Columns) {
		return nil, nil
	}
	if fk.OnUpdate != schema.Nothing {
		h.updates = h.referenced
	}
	for _, pair := range carried {
		if at := slices.Index(fk.Columns, pair.Parents); at >= 0 && fk.OnUpdate == schema.Cascade {
			h.carried = append(h.carried, schema.Pair{Own: pair.Own, Parents: h.referenced[at]})
		}
	}
	return h, nil
}

// givesKeys leaves out ENUM and SET, which a foreign key compares by number and a join by label.
func givesKeys(t *schema.Table, columns schema.Key) bool {
	byNumber := slices.ContainsFunc(columns, func(c *schema.Column) bool { return c.Kind == schema.Enum || c.Kind == schema.Set })
	return t.Readable(columns...) && columns.UnsupportedColumn() == nil && !columns.Zoned() && !byNumber
}

// passesDelete reports whether a delete in the parent of one of the table's foreign keys cascades on through the hop.
func (h *hop) passesDelete(fk schema.ForeignKey) bool {
	return fk.OnDelete == schema.Cascade && h.deletes || fk.OnDelete == schema.SetNull && overlap(fk.Columns, h.updates)
}

// onward returns the foreign keys of the hop's table that pass a cascade on, or that can change the columns of one that does.
func (h *hop) onward() (followed []schema.ForeignKey) {
	rest, columns := slices.Clone(h.table.ForeignKeys), slices.Clone(h.updates)
	for {
		at := slices.IndexFunc(rest, func(fk schema.ForeignKey) bool {
			return h.passesDelete(fk) || fk.OnUpdate != schema.Nothing && overlap(fk.Columns, columns)
		})
		if at < 0 {
			return followed
		}
		followed, columns = append(followed, rest[at]), append(columns, rest[at].Columns...)
		rest = slices.Delete(rest, at, at+1)
	}
}
