package tail

// reconcileLogged is reconcileWatchers for a change that the log shows, which may therefore remove any number of documents.
func (r *reader) reconcileLogged(t *table, cause string) {
	for _, w := range t.watches {
		r.gathering().ReconcileLogged(w.plan, cause)
	}
}
