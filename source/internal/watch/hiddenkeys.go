package watch

import (
	"context"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/hiddenkey"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// A cascade that would cost a reconcile is followed by hidden keys instead. "Cascades" in source/README.md has the argument.

// MayAdmit reports whether a root that has no document can get one because rows of a use go away, or
// because the nulled columns, if any, become NULL. No search finds a document that is not there.
type MayAdmit func(u *Use, nulled schema.Key) bool

// KeepKeys chooses the cascades to follow by hidden keys, and returns what reads those, or nil if there are none.
// It must run before AddWatches.
func (g *Graph) KeepKeys(ctx context.Context, mayAdmit MayAdmit) (*hiddenkey.Reader, error) {
	// A chain adds to the columns that its use reads, and another foreign key may cascade into those.
	for known := -1; known < len(g.chains); {
		known = len(g.chains)
		for _, u := range lists.Filter(g.Uses, g.joinsOnceToRoot) {
			for _, fk := range u.Table.ForeignKeys {
				if err := g.considerChain(ctx, u, fk, mayAdmit); err != nil {
					return nil, err
				}
			}
		}
	}
	if len(g.chains) == 0 {
		return nil, nil
	}
	g.keys = &hiddenkey.Reader{RootKey: g.IDs.Key}
	for _, c := range g.chains {
		for _, h := range c.hops {
			reference := hiddenkey.Reference{Columns: h.fk.Columns, Parent: g.keyedParent(h)}
			if h.below == nil {
				rows := g.keyedRows(c.use)
				rows.References = hiddenkey.With(rows.References, reference)
			} else {
				child := g.keyedParent(h.below)
				child.References = hiddenkey.With(child.References, reference)
			}
		}
	}
	return g.keys, nil
}

// joinsOnceToRoot reports whether one chain of joins gives all the use's rows of a root, and a change to each names that root.
// Where steps narrow a join, a row that fails them names none, so its keys would not be written.
func (g *Graph) joinsOnceToRoot(u *Use) bool {
	for ; u.Parent != nil; u = u.Parent {
		if len(u.Join) == 0 || u.Steps != nil || u.Parent.Recursion != nil {
			return false
		}
	}
	return u == g.Root()
}

func (g *Graph) hasChain(u *Use, fk schema.ForeignKey) bool {
	return slices.ContainsFunc(g.chains, func(c *chain) bool { return c.use == u && c.hops[0].fk.Name == fk.Name })
}

func (g *Graph) considerChain(ctx context.Context, u *Use, fk schema.ForeignKey, mayAdmit MayAdmit) error {
	if g.hasChain(u, fk) {
		return nil
	}
	trial := *g
	trial.watches, trial.Warn = nil, func(string, string, string, ...any) {}
	if err := trial.watchCascade(ctx, u, fk); err != nil || !slices.ContainsFunc(trial.watches, (*Watch).onlyReconciles) {
		return err
	}
	c, err := g.chainOf(ctx, u, fk)
	if c == nil {
		return err
	}
	var nulled schema.Key
	if c.nulls {
		nulled = fk.Columns
	}
	if !mayAdmit(u, nulled) {
		g.chains = append(g.chains, c)
		u.Read(fk.Columns...)
	}
	return nil
}

func (w *Watch) onlyReconciles() bool { return w.Old[0].Reconcile != "" }

// keyedParent is shared by all the chains that pass a table, so that a change there costs one search.
func (g *Graph) keyedParent(h *hop) *hiddenkey.Parent {
	p, found := lists.Find(g.keys.Parents, func(p *hiddenkey.Parent) bool { return p.Table == h.table && slices.Equal(p.Columns, h.referenced) })
	if !found {
		p = &hiddenkey.Parent{Table: h.table, Columns: h.referenced}
		g.keys.Parents = append(g.keys.Parents, p)
	}
	return p
}

// keyedRows is shared by the uses that differ only in their filters.
func (g *Graph) keyedRows(u *Use) *hiddenkey.Rows {
	r := rowsOf(u, func(string) string { return "" })
	alias := r.alias
	for r.use != g.Root() {
		r = r.parents()
	}
	rows, found := lists.Find(g.keys.Rows, func(rows *hiddenkey.Rows) bool { return rows.From == r.tables })
	if !found {
		rows = &hiddenkey.Rows{From: r.tables, Alias: alias, RootAlias: r.alias}
		g.keys.Rows = append(g.keys.Rows, rows)
	}
	return rows
}

// watchChains has a change to a parent search for the row's key.
func (g *Graph) watchChains() {
	searches := map[*hiddenkey.Parent]*Watch{}
	for _, c := range g.chains {
		g.watchKeyedRows(c)
		for _, h := range c.hops {
			parent := g.keyedParent(h)
			if searches[parent] == nil {
				searches[parent] = searchWatch(parent)
				g.watches = append(g.watches, searches[parent])
			}
			g.watchHop(c.use, h, searches[parent])
		}
	}
}

// searchWatch starts with the updates that give a row other parents, whose keys its documents must then get.
func searchWatch(p *hiddenkey.Parent) *Watch {
	search := &Effect{Columns: p.Columns, KeySearch: &model.KeySearch{Field: bookkeeping.KeysPath()}, Reformat: func(encoded string) string {
		return strconv.FormatInt(p.Key(encoded), 10)
	}}
	w := &Watch{Table: p.Table, Old: []*Effect{search, loggedWithoutKey(p.Table)}}
	for _, r := range p.References {
		w.Updates = p.Table.WithSources(w.Updates, r.Columns...)
	}
	return w
}

func loggedWithoutKey(t *schema.Table) *Effect {
	return &Effect{Reconcile: "a change to " + t.Name.String() + " was logged without its key", Fix: fixPartialImages}
}

func (g *Graph) watchHop(u *Use, h *hop, search *Watch) {
	if h.below == nil {
		if direct := g.byForeignKey(u, h.fk, h.referenced); direct != nil {
			effects := []*Effect{direct, loggedWithoutKey(h.table)}
			g.watches = append(g.watches, &Watch{Table: h.table, Deletes: true, Updates: h.referenced, Old: effects, New: effects})
			return
		}
	}
	// A delete that does not cascade can still come with foreign_key_checks off. That matters
	// if the keys were read from the row, and not only from those that refer to it.
	parent := g.keyedParent(h)
	readsRow := len(parent.References) > 0 || !hiddenkey.Reference{Columns: h.fk.Columns, Parent: parent}.Spelled()
	search.Deletes = search.Deletes || h.deletes || readsRow
	search.Updates = h.table.WithSources(search.Updates, h.referenced...)
	// A new value can take a row to a document that does not have the old one's key.
	if len(h.carried) > 0 {
		moved := u.byColumns(h.carried.Own(), h.carried.Parents())
		g.watches = append(g.watches, &Watch{Table: h.table, Updates: moved.Columns, New: []*Effect{moved, loggedWithoutKey(h.table)}})
	}
}

// watchKeyedRows has a document written when its keys change, even by a row that all the filters reject.
func (g *Graph) watchKeyedRows(c *chain) {
	columns := c.hops[0].fk.Columns
	// A minimal image names a row by its key alone. If the row takes a value that cascades
	// before we look it up, neither MySQL nor that value leads to its documents.
	g.watches = append(g.watches, &Watch{Table: c.use.Table, Updates: columns, Old: g.own[c.use].Old})
	for u := c.use; u != nil; columns, u = u.Join.Parents(), u.Parent {
		updates := u.Table.WithSources(nil, slices.Concat(columns, u.Join.Own())...)
		g.watches = append(g.watches, &Watch{Table: u.Table, Inserts: u.Parent != nil, Updates: updates, New: g.own[u].New})
	}
}
