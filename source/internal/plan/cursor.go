package plan

import (
	"context"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/scan"
	"github.com/tidemark/tidemark/source/internal/schema"
)

const (
	defaultCursorColumn = "updated_at"
	byKeyAlone          = "it can be scanned only by primary key, and a replay has only the binlog to go by"
)

func (b *binder) bindCursor(ctx context.Context, root *part) error {
	t, key := b.graph.Root().Table, b.key+".updated_at"
	column := t.Column(defaultCursorColumn)
	if name := b.definition.UpdatedAt; name != "" {
		if output, _ := root.output(name); output.Use == b.graph.Root() {
			name = output.Column.Name
		}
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
	b.graph.Root().Scanner = scanner
	switch {
	case b.Polled: // its needs are greater
	case scanner.Index != "":
	case b.definition.UpdatedAt != "":
		b.warnOfCursorIndex(key, t, column, byKeyAlone)
	default: // the binlog names every change, so nothing is amiss
		b.notices = append(b.notices, model.NewFinding(model.Passed, key, t.Name.String()+" has no indexed updated_at time, so "+byKeyAlone, ""))
	}
	return nil
}

// warnOfCursorIndex asks for an index in the order of a scan by column.
func (b *binder) warnOfCursorIndex(key string, t *schema.Table, column *schema.Column, consequence string) {
	if column.Zoned() {
		b.warn(key, storeColumn(column), "%s of %s is VIRTUAL and depends on the session's time zone, so %s", column.Name, t.Name, consequence)
		return
	}
	order := schema.Key{column}
	if !t.Transactional { // only InnoDB ends every index with the key
		order = append(order, slices.DeleteFunc(slices.Clone(t.Key), func(c *schema.Column) bool { return c == column })...)
	}
	if fix := "run " + t.CreateIndex(order); !b.suggested(fix) {
		b.warn(key, fix, "%s has no index on %s alone, so %s", t.Name, column.Name, consequence)
	}
}

// addCursor says how to give a table a time to be polled by, under the first of the names that is free.
func addCursor(t *schema.Table, names ...string) string {
	for _, name := range names {
		if denied := t.Denied(name); denied != nil {
			return "run " + t.Grant(denied)
		}
		if t.Column(name) == nil {
			if name != defaultCursorColumn {
				name = conn.Identifier(name)
			}
			return "run " + t.Alter("ADD "+name+" TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3), ADD INDEX ("+name+")")
		}
	}
	c := t.Column(names[0])
	return "make " + c.Name + ", which has type " + c.Type + ", a TIMESTAMP or DATETIME"
}

// bindPolls finds, for each table, the time of its rows' last change.
func (b *binder) bindPolls(ctx context.Context) error {
	b.bindFormerIDs()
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
				if p.table != t {
					continue
				}
				if own, err := b.zoneOf(ctx, p, column); err != nil {
					return err
				} else if own.Name != b.Zone.Name {
					z = own
				}
			}
			u.Scanner = scan.New(b.Server, t, column, z)
		}
		switch column := u.Scanner.Column; {
		case column == nil && u == root:
			return model.Mistake(b.key+".updated_at", "poll mode needs the time of each row's last change, and %s has none", t.Name).
				Fix("name its column here, or %s", addCursor(t, defaultCursorColumn))
		case len(t.Key) == 0:
			b.warn(u.Key, "give it one", "%s cannot be polled without a primary key, so its changes wait for the next reconcile", t.Name)
		case column == nil:
			b.warn(u.Key, addCursor(t, defaultCursorColumn, root.Scanner.Column.Name),
				"%s cannot be polled without the time of each row's last change, so its changes wait for the next reconcile", t.Name)
		case u.Scanner.Index == "":
			b.warnOfCursorIndex(u.Key, t, column, "every poll reads the whole table")
		}
	}
	return nil
}
