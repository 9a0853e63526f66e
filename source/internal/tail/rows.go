package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/rowimage"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

// serverError is a query's failure while a row was being read. Unlike a row that
// cannot be decoded, that passes.
type serverError struct{ error }

func (e serverError) Unwrap() error { return e.error }

func (r *reader) tableOf(rows *binlog.Rows) *table {
	database, name := rows.Table()
	if r.server.FoldsNames {
		return r.tables[schema.Name{Database: string(database), Table: string(name)}.Folded()]
	}
	return r.tables[schema.Name{Database: string(database), Table: string(name)}]
}

// readRows gathers the effects of a run of changes.
func (r *reader) readRows(ctx context.Context, t *table, rows *binlog.Rows) error {
	if misfit := t.misfit(rows, r.current); misfit != "" {
		if r.current {
			r.reconcileWatchers(t, misfit)
			return r.catalog.Check(ctx)
		}
		r.reconcileLogged(t, misfit)
		return nil
	}
	defer r.counts.moveTo(&r.tally, t)
	err := r.walker.Walk(rows, func(before, after binlog.Image) error {
		r.counts.rows++
		if t.ends(before, after) {
			after = nil
		}
		t.status.NoteWrite(r.commitTime.Unix(), rowsGained(before, after))
		// A minimal image leaves out what did not change.
		now := after
		if before != nil && after != nil {
			now = r.merge(before, after)
		}
		r.awaited.reset(0)
		for i := range t.watches {
			w := &t.watches[i]
			if !w.concerns(before, after) || w.ForCascade && !r.server.MariaDB && rows.CascadesLogged() {
				continue
			}
			r.counts.noteConcerning(w.plan)
			into := r.gathererFor(w, rows, before, after, now)
			if before != nil && (after == nil || len(w.new) == 0 || w.moved(before, after)) {
				if err := r.note(ctx, into, w.plan, w.old, rows, before); err != nil {
					return err
				}
			}
			if now != nil {
				if err := r.note(ctx, into, w.plan, w.new, rows, now); err != nil {
					return err
				}
			}
		}
		r.countAwaited()
		return nil
	})
	if _, passes := errors.AsType[serverError](err); err != nil && !passes {
		r.reconcileLogged(t, fmt.Sprintf("a change to %s cannot be decoded: %v", t.Name, err))
		return nil
	}
	return err
}

func rowsGained(before, after binlog.Image) int64 {
	switch {
	case before == nil:
		return 1
	case after == nil:
		return -1
	}
	return 0
}

func (r *reader) merge(before, after binlog.Image) binlog.Image {
	if !slices.ContainsFunc(after, func(c binlog.Cell) bool { return !c.Present }) {
		return after
	}
	r.merged = append(r.merged[:0], after...)
	for i, cell := range after {
		if !cell.Present {
			r.merged[i] = before[i]
		}
	}
	return r.merged
}

// note gathers the first of the effects whose columns the image has.
func (r *reader) note(ctx context.Context, into watch.Gatherer, plan int, effects []effect, rows *binlog.Rows, image binlog.Image) error {
	for _, e := range effects {
		if e.Reconcile != "" {
			into.Add(plan, e.Effect, nil)
			return nil
		}
		if !e.in(image) {
			continue
		}
		if e.Image {
			var given bool
			r.encoded, given = rowimage.Append(r.encoded[:0], rows, image, e.key, e.positions)
			if !given || len(r.encoded) > watch.MaxImageBytes {
				continue
			}
			into.Add(plan, e.Effect, r.encoded)
			return nil
		}
		value, ok, err := r.encodeKey(ctx, e.columns, rows, image)
		if ok {
			into.Add(plan, e.Effect, value)
		}
		return err
	}
	return nil
}

// encodeKey returns the columns' values as a key, valid until the next call.
func (r *reader) encodeKey(ctx context.Context, c columns, rows *binlog.Rows, image binlog.Image) (_ []byte, ok bool, err error) {
	for len(r.values) < len(c.key) {
		r.values = append(r.values, []byte{})
	}
	for i, column := range c.key {
		cell := image[c.positions[i]]
		if cell.Null {
			return nil, false, nil
		}
		if r.values[i], err = rows.AppendValue(r.values[i][:0], c.positions[i], cell.Data, column); err != nil {
			return nil, false, err
		}
		if column.Kind == schema.Text && !column.Unicode() && !sameInUTF8(column.Charset, r.values[i]) {
			if r.values[i], err = convert(ctx, r.server, column, r.values[i]); err != nil {
				return nil, false, err
			}
		}
	}
	r.encoded, ok = c.key.Encode(r.encoded[:0], r.values)
	return r.encoded, ok, nil
}

func sameInUTF8(charset string, text []byte) bool {
	switch charset {
	case "ucs2", "utf16", "utf16le", "utf32", "swe7":
		return false
	}
	return !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}

// convert asks the server, whose tables differ in places from everyone else's.
func convert(ctx context.Context, server *conn.Server, c *schema.Column, text []byte) ([]byte, error) {
	row, err := server.Row(ctx, "SELECT "+c.Encoding(fmt.Sprintf("_%s X'%x'", c.Charset, text)))
	if _, aboutData := errors.AsType[*model.RowError](err); aboutData {
		return text, err
	} else if err != nil {
		return text, serverError{err}
	}
	return append(text[:0], row[0]...), nil
}
