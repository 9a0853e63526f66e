package tail

import "github.com/tidemark/tidemark/internal/model"

// reconcileLogged is reconcileWatchers for a change that the log shows, which may therefore remove any number of documents.
func (r *reader) reconcileLogged(t *table, cause string) { r.reconcileWithFix(t, cause, "") }

// reconcileWithFix also says what would spare the reconcile.
func (r *reader) reconcileWithFix(t *table, cause, fix string) {
	for _, w := range t.watches {
		r.gathering().ReconcileFor(w.plan, model.Trigger{Table: t.Name.String(), Reason: cause, Fix: fix})
	}
}
