package tail

import (
	"fmt"
	"maps"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/ddl"
)

func (r *reader) readStatement(e *binlog.Event) {
	statement := ddl.New(e.Text, e.Database, r.server.FoldsNames)
	for t := range maps.Values(r.tables) {
		impact := statement.Impact(t.Name)
		// The statement's text stays out of the cause: it may hold users' data.
		cause := fmt.Sprintf("%s may have been changed by a statement (%s) whose rows are not logged", t.Name, statement.Verb())
		if impact.Rows && r.wanted(e.Time) {
			r.doubtWatchers(t, cause)
		}
		if !impact.Schema {
			continue
		}
		if r.notBeforeSpan() {
			r.alter(t, impact)
		}
	}
}

func (r *reader) alter(t *table, impact ddl.Impact) {
	r.altered = t
	cause := fmt.Sprintf("the columns of %s changed", t.Name)
	for _, w := range t.watches {
		guessedWrong := !t.known && (impact.Rows || len(impact.Columns) > 0)
		if guessedWrong || w.needs(impact.Columns) {
			r.gathering().Doubt(w.plan, cause)
		}
	}
	if impact.DropsForeignKey && !r.current {
		r.doubtWatchers(t, fmt.Sprintf("a foreign key of %s, since dropped, may have cascaded", t.Name))
	}
	if t.known {
		if t.setLayout(impact.Apply(t.layout)); !t.known {
			r.doubtWatchers(t, cause)
		}
	}
}
