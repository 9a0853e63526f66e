package tail

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// maxRemembered bounds the memory for the names of tables that are not followed.
const maxRemembered = 10_000

// noteIndirect records a write that is logged for another table, and may have reached t.
// The next check of t's status tells whether it did.
func (r *reader) noteIndirect(t *table, began time.Time) {
	switch {
	case t.Missing != nil || !r.wanted(began):
	case r.span != nil || r.xa != nil: // the status says nothing of a past time, or of a commit that is yet to come
		r.reconcileWatchers(t, t.Name.String()+" may have been changed by a write that was logged for another table")
	default:
		t.status.NoteIndirect(began.Unix())
	}
}

// readUnfollowedRows allows for a MERGE table that the user cannot see. Its rows have the types of the tables in it.
func (r *reader) readUnfollowedRows(ctx context.Context, e *binlog.Event) error {
	for _, t := range r.mergeable {
		if t.misfit(&e.Rows, true) != "" {
			continue
		}
		database, table := e.Rows.Table()
		visible, err := r.canSee(ctx, schema.Name{Database: string(database), Table: string(table)})
		if err != nil {
			return err
		}
		if !visible {
			r.noteIndirect(t, e.Time)
		}
	}
	return nil
}

func (r *reader) canSee(ctx context.Context, name schema.Name) (bool, error) {
	if visible, asked := r.visible[name]; asked {
		return visible, nil
	}
	visible, err := r.catalog.Exists(ctx, name)
	if err != nil {
		return false, err
	}
	if r.visible == nil || len(r.visible) == maxRemembered {
		r.visible = map[schema.Name]bool{}
	}
	r.visible[name] = visible
	return visible, nil
}

// mayReach reports whether a statement may have opened a table of a database.
func (r *reader) mayReach(e *binlog.Event, database string) bool {
	return e.Session.Databases == nil || slices.ContainsFunc(e.Session.Databases, func(opened string) bool {
		return r.catalog.Canonical(schema.Name{Database: opened}).Database == database
	})
}
