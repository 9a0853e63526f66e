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
	var traced schema.Key
	if below := s.shownBy(fk.Columns); below != nil && below.table == parent && slices.Equal(below.join, referenced) {
		traced = referenced
	}
	if !updates {
		referenced = nil
	}
	return p.watchAncestors(ctx, s, origin{parent, deletes, referenced}, traced, map[string]bool{})
}

func (p *Plan) cascadeWatch(s *step, fk schema.ForeignKey, parent *schema.Table, nulls bool, cause string) *Watch {
	w := &Watch{Table: parent, Old: []*Effect{{Doubt: cause}}}
	p.watches = append(p.watches, w)
	referenced := parent.Lookup(fk.Referenced)
	if referenced == nil || referenced.Unspellable() != nil {
		p.notice(s.key, "GRANT SELECT ON "+parent.Name.SQL(),
			"foreign key %s cascades from %s, which cannot be read: each update or delete there costs a reconcile, and cascades into it go unseen", fk.Name, parent.Name)
		return w
	}
	// An ENUM's label may differ between the two tables, though its number is the same.
	alike := !slices.ContainsFunc(referenced, func(c *schema.Column) bool { return c.Kind == schema.Enum })
	held := s.held(fk.Columns, referenced)
	switch {
	case alike && s.parent != nil && slices.Equal(s.join, fk.Columns):
		w.Old = slices.Insert(w.Old, 0, s.byJoin(referenced))
		w.New = w.Old
	// A NULL can make a row pass a filter, and no document holds that row yet.
	case held != nil && (!nulls || !overlap(fk.Columns, s.filtering)):
		w.New = slices.Concat([]*Effect{s.byColumns(fk.Columns, referenced)}, w.Old)
		w.Old = slices.Insert(w.Old, 0, held)
	default:
		p.notice(s.key, "to spare that, keep an integer foreign key in the document and out of where",
			"each time foreign key %s cascades from %s, the whole index is reconciled", fk.Name, parent.Name)
	}
	return w
}

// origin is the changes to a table that cascade towards a step.
type origin struct {
	table   *schema.Table
	deletes bool
	updates schema.Key
}

// watchAncestors doubts whenever a cascade reaches the step through rows that
// were not logged either. If traced is set, another step follows the origin's
// rows, unless it needs those very columns to find its documents.
func (p *Plan) watchAncestors(ctx context.Context, s *step, o origin, traced schema.Key, visited map[string]bool) error {
	for _, fk := range o.table.ForeignKeys {
		changes := overlap(fk.Columns, o.updates)
		deletes := fk.OnDelete == schema.Cascade && o.deletes || fk.OnDelete == schema.SetNull && changes
		updates := fk.OnUpdate != schema.Nothing && changes
		visit := fmt.Sprint(o.table.Name, fk.Name, deletes, updates)
		if !deletes && !updates || visited[visit] || traced != nil && !overlap(fk.Columns, traced) {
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
			Table: parent, Deletes: deletes, Updates: above.updates, AnyUpdate: updates && above.updates == nil, Old: []*Effect{{Doubt: cause}},
		})
		p.notice(s.key, "that is right but slow, so keep such changes rare",
			"foreign keys cascade from %s through %s; each time, the whole index is reconciled", parent.Name, o.table.Name)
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
