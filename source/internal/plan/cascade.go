package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// InnoDB logs nothing for the rows that a foreign key changes. So each parent
// table is watched on their behalf, whether or not the definition names it.

func (p *Plan) watchCascade(ctx context.Context, s *step, fk schema.ForeignKey) error {
	used := overlap(fk.Columns, s.used)
	deletes := fk.OnDelete == schema.Cascade || fk.OnDelete == schema.SetNull && used
	updates := fk.OnUpdate != schema.Nothing && used
	if !deletes && !updates {
		return nil
	}
	parent, err := p.Catalog.Table(ctx, fk.Parent)
	if err != nil {
		return err
	}
	referenced := parent.Lookup(fk.Referenced)
	// The row that causes the cascade is in the same documents, one level up.
	if s.parent != nil && s.parent.table == parent && samePairs(s.join, s.parentJoin, fk.Columns, referenced) && parent.Unique(referenced) {
		return nil
	}
	cause := fmt.Sprintf("foreign key %s of %s cascaded from %s", fk.Name, s.table.Name, fk.Parent)
	if deletes {
		w := p.cascadeWatch(s, fk, parent, fk.OnDelete == schema.SetNull, cause)
		w.Deletes, w.New = true, nil
	}
	if updates {
		w := p.cascadeWatch(s, fk, parent, fk.OnUpdate == schema.SetNull, cause)
		w.Updates, w.AnyUpdate = referenced, referenced == nil
	}
	// What happens to the parent's rows unlogged is traced by the step that shows them.
	var traced *Effect
	if below := s.shownBy(fk.Columns); below != nil && below.table == parent && slices.Equal(below.join, referenced) {
		traced = s.heldByCascade(fk.Columns, referenced, fk.OnDelete == schema.SetNull)
	}
	if !updates {
		referenced = nil
	}
	return p.watchAncestors(ctx, s, origin{parent, deletes, referenced}, traced, map[string]bool{})
}

func (p *Plan) cascadeWatch(s *step, fk schema.ForeignKey, parent *schema.Table, nulls bool, cause string) *Watch {
	w := &Watch{Table: parent, Old: []*Effect{{Reconcile: cause}}}
	p.watches = append(p.watches, w)
	referenced := parent.Lookup(fk.Referenced)
	if referenced == nil || !parent.Readable(referenced...) || referenced.Unspellable() != nil {
		p.noticeUnreadable(s, fk)
		return w
	}
	// An ENUM's label may differ between the two tables, though its number is the same.
	alike := !slices.ContainsFunc(referenced, func(c *schema.Column) bool { return c.Kind == schema.Enum })
	held := s.heldByCascade(fk.Columns, referenced, nulls)
	switch {
	case alike && s.parent != nil && slices.Equal(s.join, fk.Columns):
		w.Old = slices.Insert(w.Old, 0, s.byJoin(referenced))
		w.New = w.Old
	case s.parent == nil && fk.Columns.Integers() && slices.Equal(s.table.Key, fk.Columns):
		w.Old = slices.Insert(w.Old, 0, &Effect{Columns: referenced})
		w.New = w.Old
	case held != nil:
		w.New = slices.Concat([]*Effect{s.byColumns(fk.Columns, referenced)}, w.Old)
		w.Old = slices.Insert(w.Old, 0, held)
		// A minimal image names a row by its key alone. If the row takes a value that
		// cascades before we look it up, neither MySQL nor that value leads to its documents.
		if s.parent != nil && fk.OnDelete == schema.Cascade {
			p.watches = append(p.watches, &Watch{Table: s.table, Updates: fk.Columns, Old: s.ownWatch().Old})
		}
	default:
		p.notice(s.key, "to spare that, keep an integer foreign key in the document and out of where",
			"each time foreign key %s cascades from %s, the whole index is reconciled", fk.Name, parent.Name)
	}
	return w
}

// heldByCascade is held, unless a NULL in columns can bring a row into a
// document: none holds that row yet.
func (s *step) heldByCascade(columns, source schema.Key, nulls bool) *Effect {
	if nulls && overlap(columns, s.filtering) {
		return nil
	}
	return s.held(columns, source)
}

func (p *Plan) noticeUnreadable(s *step, fk schema.ForeignKey) {
	p.notice(s.key, "GRANT SELECT ON "+fk.Parent.SQL(),
		"foreign key %s cascades from %s, which cannot be read: each update or delete there costs a reconcile, and cascades into it go unseen", fk.Name, fk.Parent)
}

// origin is the changes to a table that cascade towards a step.
type origin struct {
	table   *schema.Table
	deletes bool
	updates schema.Key
}

// watchAncestors requests a reconcile whenever a cascade reaches the step through rows that
// were not logged either. If traced is set, another step follows the origin's
// rows, unless it needs the very columns that traced finds their holders by.
func (p *Plan) watchAncestors(ctx context.Context, s *step, o origin, traced *Effect, visited map[string]bool) error {
	for _, fk := range o.table.ForeignKeys {
		changes := overlap(fk.Columns, o.updates)
		deletes := fk.OnDelete == schema.Cascade && o.deletes || fk.OnDelete == schema.SetNull && changes
		updates := fk.OnUpdate != schema.Nothing && changes
		visit := fmt.Sprint(o.table.Name, fk.Name, deletes, updates)
		if !deletes && !updates || visited[visit] {
			continue
		}
		if traced != nil && !overlap(fk.Columns, traced.Columns) {
			// That step goes by the value that documents show. A row that takes another
			// may be gone, and the step's rows with it, before a lookup can find them.
			unknown := &Effect{Reconcile: "a change to " + o.table.Name.String() + " was logged without its key"}
			p.watches = append(p.watches, &Watch{Table: o.table, Updates: fk.Columns, Old: []*Effect{traced, unknown}})
			continue
		}
		visited[visit] = true
		parent, err := p.Catalog.Table(ctx, fk.Parent)
		if err != nil {
			return err
		}
		above := origin{table: parent, deletes: deletes}
		if updates {
			above.updates = parent.Lookup(fk.Referenced)
		}
		cause := fmt.Sprintf("a change to %s cascaded through %s towards %s", parent.Name, o.table.Name, s.table.Name)
		p.watches = append(p.watches, &Watch{
			Table: parent, Deletes: deletes, Updates: above.updates, AnyUpdate: updates && above.updates == nil, Old: []*Effect{{Reconcile: cause}},
		})
		p.notice(s.key, "that is right but slow, so keep such changes rare",
			"foreign keys cascade from %s through %s; each time, the whole index is reconciled", parent.Name, o.table.Name)
		if parent.Missing != nil {
			p.noticeUnreadable(s, fk)
		}
		if err := p.watchAncestors(ctx, s, above, nil, visited); err != nil {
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
