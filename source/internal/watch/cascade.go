package watch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/hiddenkey"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Before MySQL 9.6, InnoDB logs nothing for the rows that a foreign key changes. So each parent
// table is watched on their behalf, whether or not the definition names it.

// cascades is what a Graph knows of how it follows them.
type cascades struct {
	cascadesLogged bool
	// chains are those that are followed by hidden keys, which keys reads.
	chains []*chain
	keys   *hiddenkey.Reader
	// own has the watch of each use's own changes.
	own map[*Use]*Watch
}

// watchCascades runs once each use has its own watch.
func (g *Graph) watchCascades(ctx context.Context) error {
	first := len(g.watches)
	for _, u := range g.Uses {
		own := len(g.watches)
		for _, fk := range u.Table.ForeignKeys {
			if g.hasChain(u, fk) {
				continue
			}
			if err := g.watchCascade(ctx, u, fk); err != nil {
				return err
			}
		}
		u.cascadeWatches = slices.Clone(g.watches[own:])
	}
	for _, w := range g.watches[first:] {
		w.ForCascade = true
	}
	g.watchChains()
	return nil
}

func (g *Graph) watchCascade(ctx context.Context, u *Use, fk schema.ForeignKey) error {
	used := overlap(fk.Columns, u.Used)
	deletes := fk.OnDelete == schema.Cascade || fk.OnDelete == schema.SetNull && used
	updates := fk.OnUpdate != schema.Nothing && used
	if !deletes && !updates {
		return nil
	}
	parent, err := g.parentOf(ctx, u, fk)
	if err != nil {
		return err
	}
	referenced := parent.Lookup(fk.Referenced)
	// The row that causes the cascade is in the same documents, one level up.
	if u.Parent != nil && u.Parent.Table == parent && samePairs(u.Join.Own(), u.Join.Parents(), fk.Columns, referenced) && parent.Unique(referenced) {
		return nil
	}
	cause := fmt.Sprintf("foreign key %s of %s cascaded from %s", fk.Name, u.Table.Name, fk.Parent)
	if deletes {
		w := g.cascadeWatch(u, fk, parent, fk.OnDelete == schema.SetNull, cause)
		w.Deletes, w.New = true, nil
	}
	if updates {
		w := g.cascadeWatch(u, fk, parent, fk.OnUpdate == schema.SetNull, cause)
		w.Updates, w.AnyUpdate = referenced, referenced == nil
	}
	// What happens to the parent's rows unlogged is traced by the use that shows them.
	var traced *Effect
	if below := u.shownBy(fk.Columns); below != nil && below.Table == parent && slices.Equal(below.Join.Own(), referenced) {
		traced = u.heldByCascade(fk.Columns, referenced, fk.OnDelete == schema.SetNull)
	}
	if !updates {
		referenced = nil
	}
	return g.watchAncestors(ctx, u, origin{parent, deletes, referenced}, traced, map[string]bool{})
}

// parentOf refuses a table whose own foreign keys are hidden. A change to any table on the server could cascade through it.
func (g *Graph) parentOf(ctx context.Context, u *Use, fk schema.ForeignKey) (*schema.Table, error) {
	parent, err := g.Catalog.Table(ctx, fk.Parent)
	if err != nil || parent.Missing == nil || !parent.Missing.Denied {
		return parent, err
	}
	return nil, model.Mistake(u.Key, "foreign key %s cascades from %s towards %s, and user %q may not read that table's definition, so a cascade into it would be missed",
		fk.Name, fk.Parent, u.Table.Name, g.Server.User).
		Fix("GRANT SELECT ON %[1]s; or GRANT SHOW VIEW ON %[1]s, which shows no rows, but makes each cascade cost a reconcile", fk.Parent.SQL())
}

func (g *Graph) cascadeWatch(u *Use, fk schema.ForeignKey, parent *schema.Table, nulls bool, cause string) *Watch {
	reconcile := &Effect{Reconcile: cause, Fix: fixPartialImages}
	w := &Watch{Table: parent, Old: []*Effect{reconcile}}
	g.watches = append(g.watches, w)
	referenced := parent.Lookup(fk.Referenced)
	if referenced == nil || !parent.Readable(referenced...) || referenced.UnsupportedColumn() != nil {
		reconcile.Fix = "GRANT SELECT ON " + fk.Parent.SQL()
		g.warnOfCascade(u, reconcile.Fix, "foreign key %s cascades from %s, which cannot be read: each update or delete there costs a reconcile", fk.Name, fk.Parent)
		return w
	}
	direct, held := g.byForeignKey(u, fk, referenced), u.heldByCascade(fk.Columns, referenced, nulls)
	switch {
	case u.Untraced:
		reconcile.Fix = FixUntraced
	case direct != nil:
		w.Old = slices.Insert(w.Old, 0, direct)
		w.New = w.Old
	case held != nil:
		w.New = slices.Concat([]*Effect{u.byColumns(fk.Columns, referenced)}, w.Old)
		w.Old = slices.Insert(w.Old, 0, held)
		// A minimal image names a row by its key alone. If the row takes a value that
		// cascades before we look it up, neither MySQL nor that value leads to its documents.
		if (u.Parent != nil || !slices.Equal(g.IDs.Key, u.Table.Key)) && fk.OnDelete == schema.Cascade {
			g.watches = append(g.watches, &Watch{Table: u.Table, Updates: fk.Columns, Old: g.ownWatch(u).Old})
		}
	default:
		reconcile.Fix = fixCascade
		g.warnOfCascade(u, "to spare that, "+fixCascade,
			"each time a foreign key on %s cascades from %s, the whole index is reconciled", strings.Join(fk.Columns.Names(), ", "), parent.Name)
	}
	return w
}

// byForeignKey finds the documents of the use's rows by the values that they referred to.
// It is nil unless the foreign key's columns are those that lead to the root.
func (g *Graph) byForeignKey(u *Use, fk schema.ForeignKey, referenced schema.Key) *Effect {
	// An ENUM's label may differ between the two tables, though its number is the same.
	alike := !slices.ContainsFunc(referenced, func(c *schema.Column) bool { return c.Kind == schema.Enum })
	switch {
	case alike && u.Parent != nil && slices.Equal(u.Join.Own(), fk.Columns) && u.Join.ComparesAsOwn():
		return g.byJoin(u, referenced)
	case u == g.Root() && fk.Columns.Integers() && slices.Equal(g.IDs.Key, fk.Columns):
		return g.byID(referenced)
	}
	return nil
}

// heldByCascade is held, unless a NULL in columns can bring a row into a
// document: none holds that row yet.
func (u *Use) heldByCascade(columns, source schema.Key, nulls bool) *Effect {
	if nulls && overlap(columns, u.Filtering) {
		return nil
	}
	return u.held(columns, source, matchByCollation)
}

// origin is the changes to a table that cascade towards a use.
type origin struct {
	table   *schema.Table
	deletes bool
	updates schema.Key
}

// watchAncestors requests a reconcile whenever a cascade reaches the use through rows that
// were not logged either. If traced is set, another use follows the origin's
// rows, unless it needs the very columns that traced finds their holders by.
func (g *Graph) watchAncestors(ctx context.Context, u *Use, o origin, traced *Effect, visited map[string]bool) error {
	for _, fk := range o.table.ForeignKeys {
		changes := overlap(fk.Columns, o.updates)
		deletes := fk.OnDelete == schema.Cascade && o.deletes || fk.OnDelete == schema.SetNull && changes
		updates := fk.OnUpdate != schema.Nothing && changes
		visit := fmt.Sprint(o.table.Name, fk.Name, deletes, updates)
		if !deletes && !updates || visited[visit] {
			continue
		}
		if traced != nil && !overlap(fk.Columns, traced.Columns) {
			// That use goes by the value that documents show. A row that takes another
			// may be gone, and the use's rows with it, before a lookup can find them.
			g.watches = append(g.watches, &Watch{Table: o.table, Updates: fk.Columns, Old: []*Effect{traced, loggedWithoutKey(o.table)}})
			continue
		}
		visited[visit] = true
		parent, err := g.parentOf(ctx, u, fk)
		if err != nil {
			return err
		}
		above := origin{table: parent, deletes: deletes}
		if updates {
			above.updates = parent.Lookup(fk.Referenced)
		}
		cause := fmt.Sprintf("a change to %s cascaded through %s towards %s", parent.Name, o.table.Name, u.Table.Name)
		g.watches = append(g.watches, &Watch{
			Table: parent, Deletes: deletes, Updates: above.updates, AnyUpdate: updates && above.updates == nil, Old: []*Effect{{Reconcile: cause, Fix: fixLongCascade}},
		})
		g.warnOfCascade(u, "that is right but slow, so "+fixLongCascade,
			"foreign keys cascade from %s through %s; each time, the whole index is reconciled", parent.Name, o.table.Name)
		if err := g.watchAncestors(ctx, u, above, nil, visited); err != nil {
			return err
		}
	}
	return nil
}

func overlap(a, b schema.Key) bool {
	return slices.ContainsFunc(a, func(c *schema.Column) bool { return slices.Contains(b, c) })
}

// samePairs reports whether two joins pair the same columns, in any order.
func samePairs(own, theirs, otherOwn, otherTheirs schema.Key) bool {
	if len(own) != len(otherOwn) || len(theirs) != len(otherTheirs) {
		return false
	}
	for i, c := range own {
		if at := slices.Index(otherOwn, c); at < 0 || otherTheirs[at] != theirs[i] {
			return false
		}
	}
	return true
}
