package tail

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/ddl"
)

func (r *reader) readStatement(ctx context.Context, e *binlog.Event) error {
	statement := ddl.New(e, r.server)
	if err := r.noteRenames(statement); err != nil {
		return err
	}
	if r.OnStatement != nil {
		r.OnStatement(statement)
	}
	unread := false
	if statement.MayChangeCatalog() && r.mayBeNewer(e.At) {
		r.definitions++
	}
	ended, writes := e.Time.Add(e.Took).Unix(), statement.MayWrite()
	if statement.MayRedefine() {
		r.statuses.NoteDDL(ended, statement.Counts())
	}
	for t := range maps.Values(r.tables) {
		impact := statement.Impact(t.Name)
		switch {
		case impact.Schema || impact.Recreated:
			t.status.NoteRedefined(ended, !impact.Rows)
		case impact.Rows:
			t.status.NoteWrite(max(ended, r.commitTime.Unix()), 0)
		case writes && r.mayReach(e, t.Name.Database):
			r.noteIndirect(t, e.Time)
		}
		unread = unread || impact.Unread || t.View != nil && statement.MayReplace(t.Name)
		// The statement's text stays out of the cause: it may hold users' data.
		cause := fmt.Sprintf("%s may have been changed by a statement (%s) whose rows are not logged", t.Name, statement.Verb())
		if impact.Rows && !impact.Created && r.wanted(e.Time) {
			r.reconcileWithFix(t, cause, "change its rows with INSERT, UPDATE and DELETE, in sessions that have binlog_format=ROW")
		}
		if !impact.Schema {
			continue
		}
		if r.notBeforeSpan() {
			r.alter(t, impact)
		}
	}
	if r.wanted(e.Time) {
		r.noteFunctions(statement)
	}
	switch {
	case !r.mayBeNewer(e.At) || r.altered != nil: // the catalog is newer than the statement, or soon will be
		return nil
	case unread:
		return r.catalog.Check(ctx)
	case statement.ChangesPrivileges():
		return r.catalog.CheckGrants(ctx)
	case statement.DefinesFunction():
		return r.catalog.CheckFunctions(ctx)
	}
	return nil
}

// noteFunctions covers a function that was replaced and has been put back since. Documents may have been read in between.
func (r *reader) noteFunctions(statement *ddl.Statement) {
	for plan, functions := range r.functions {
		if at := slices.IndexFunc(functions, statement.MayReplaceFunction); at >= 0 {
			r.gathering().ReconcileLogged(plan, fmt.Sprintf("stored function %s may have been replaced", functions[at]))
		}
	}
}

func (r *reader) alter(t *table, impact ddl.Impact) {
	r.altered = t
	if impact.Created { // if there was a table before it, dropping that has had its effect
		t.setLayout(nil)
		return
	}
	cause := fmt.Sprintf("the columns of %s changed", t.Name)
	for _, w := range t.watches {
		guessedWrong := !t.known && (impact.Rows || len(impact.Columns) > 0)
		if guessedWrong || w.needs(impact.Columns) {
			r.gathering().ReconcileLogged(w.plan, cause)
		}
		if w.ByPartition && impact.Repartitioned {
			r.gathering().ReconcileLogged(w.plan, fmt.Sprintf("the partitions of %s changed", t.Name))
		}
	}
	if impact.DropsForeignKey && !r.current {
		r.reconcileLogged(t, fmt.Sprintf("a foreign key of %s, since dropped, may have cascaded", t.Name))
	}
	if t.known {
		t.setLayout(impact.Apply(t.layout))
		if !t.known {
			r.reconcileLogged(t, cause)
		}
	}
}
