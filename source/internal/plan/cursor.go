package plan

import (
	"context"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/scan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const defaultCursorColumn = "updated_at"

func (b *binder) bindCursor(ctx context.Context, root *part) error {
	t, key := root.use.Table, b.key+".updated_at"
	column := t.Column(defaultCursorColumn)
	if name := b.definition.UpdatedAt; name != "" {
		var err error
		if column, err = columnOf(t, key, name); err != nil {
			return err
		}
		if !column.TellsTime() {
			return model.Mistake(key, "column %s has type %s", column.Name, column.Type).Fix("name a TIMESTAMP or DATETIME column")
		}
	}
	z, err := b.zoneOf(ctx, root, column)
	if err != nil {
		return err
	}
	scanner := scan.New(b.Server, t, column, z)
	switch root.use.Scanner = scanner; {
	case b.Polled: // its needs are greater
	case scanner.Column == nil:
		b.warn(key, "name a TIMESTAMP or DATETIME column there if it has one", "%s has no updated_at time, so it is scanned by primary key", t.Name)
	case scanner.Index == "":
		b.warn(key, "run "+t.CreateIndex(schema.Key{column}), "%s has no index on %s alone, so it is scanned by primary key", t.Name, column.Name)
	}
	return nil
}

// bindPolls finds, for each table, the time of its rows' last change.
func (b *binder) bindPolls(ctx context.Context) error {
	root := b.graph.Root()
	for _, u := range b.graph.Uses {
		t := u.Table
		if u != root {
			column := t.Column(defaultCursorColumn)
			if !column.TellsTime() {
				column = t.Column(root.Scanner.Column.Name)
			}
			z := b.Zone
			for _, p := range b.parts {
				if own, err := b.zoneOf(ctx, p, column); err != nil {
					return err
				} else if p.table == t && own.Name != b.Zone.Name {
					z = own
				}
			}
			u.Scanner = scan.New(b.Server, t, column, z)
		}
		fix := "run ALTER TABLE " + t.Name.SQL() + " ADD updated_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) " +
			"ON UPDATE CURRENT_TIMESTAMP(3), ADD INDEX (updated_at)"
		if denied := t.Denied(defaultCursorColumn); denied != nil {
			fix = "run " + t.Grant(denied)
		}
		switch column := u.Scanner.Column; {
		case column == nil && u == root:
			return model.Mistake(b.key+".updated_at", "poll mode needs the time of each row's last change, and %s has none", t.Name).Fix("name its column here, or %s", fix)
		case column == nil || len(t.Key) == 0:
			b.warn(u.Key, "give it a primary key if it has none, and "+fix, "%s cannot be polled, so its changes wait for the next reconcile", t.Name)
		case u.Scanner.Index == "":
			b.warn(u.Key, "run "+t.CreateIndex(schema.Key{column}), "%s has no index on %s alone, so every poll reads the whole table", t.Name, column.Name)
		}
	}
	return nil
}
