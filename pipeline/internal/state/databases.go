package state

import (
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// sourceChanged is the cause of the reconcile that `apply` leaves after a change of databases.
const sourceChanged = "apply changed the databases that the pipeline follows"

// Databases is the record of what the pipeline follows.
func (s *State) Databases() model.Databases { return s.doc.Databases }

// NoteDatabases records what the pipeline follows from now on.
func (s *State) NoteDatabases(record model.Databases) { s.doc.Databases = record }

// EndTerm keeps a leader from saving over a change made without it. One that runs keeps its
// lease, so that nobody else leads while it may still write, and begins its next term at once.
func (s *State) EndTerm() {
	if lease := s.doc.Lease; Alive(lease) {
		s.TakeLease(lease.Owner, lease.Duration, time.Time{})
	} else {
		s.BreakLease()
	}
}

// RequestSourceChange has an alias's generations compared, and approves the deletes that a person was shown.
func (s *State) RequestSourceChange(alias string, deletes int64) {
	for _, g := range s.Generations() {
		if g.Alias != alias {
			continue
		}
		s.resumeStopped(g.Index(), false)
		s.RequestReconcile(g.Index(), sourceChanged)
		s.approveSourceChange(g.Index(), deletes)
	}
}

// approveSourceChange marks the reconcile that has yet to start.
func (s *State) approveSourceChange(index string, deletes int64) {
	for job := range s.openJobs(index) {
		if job.Kind == model.JobReconcile && !job.Started {
			job.Cause, job.Evidence, job.Approved, job.Awaited = sourceChanged, model.Unlogged, deletes, true
		}
	}
}

// OpenSourceChange finds the job that RequestSourceChange left for an index.
func (s *State) OpenSourceChange(index string) (model.Job, bool) {
	return copyOf(s.openJob(index, func(j model.Job) bool { return j.Cause == sourceChanged }))
}
