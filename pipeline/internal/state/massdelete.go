package state

import (
	"fmt"
	"strings"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
)

// FewDocuments is how many a job may remove unasked, if that is more than a fifth of the index.
const FewDocuments = 100

// RemovalLimit returns the most of an index's documents that a comparison removes without a reason.
func RemovalLimit(documents int64) int64 { return max(FewDocuments, documents/5) }

// Permission is what allows the comparisons of an index to pass the RemovalLimit.
type Permission struct {
	// Logged: changes in the log account for any number of deletes.
	Logged bool
	// Forced: a person has asked for any number.
	Forced bool
	// Approved is the number that a person has seen and agreed to.
	Approved int64
}

// PermissionToRemove judges by all of an index's open comparisons, because each of them finds the same documents.
func (s *State) PermissionToRemove(index string) (p Permission) {
	evidence := model.NoEvidence
	for job := range s.openJobs(index) {
		if s.traits(job.Kind).Removes {
			evidence, p.Forced, p.Approved = max(evidence, job.Evidence), p.Forced || job.Force, max(p.Approved, job.Approved)
		}
	}
	// A cancelled job took its evidence with it.
	g, _ := s.Generation(index)
	p.Logged = evidence == model.Logged && g.Abandoned.IsZero()
	return p
}

// RowsInDoubt reports whether an index's tables may have lost rows in ways that the log does not show, and
// no comparison has settled that. Rewriting every document would then make the deletes that the guard holds back.
func (s *State) RowsInDoubt(index string) bool {
	g, _ := s.Generation(index)
	return g.MassDelete != nil || !g.Abandoned.IsZero() ||
		s.openJob(index, func(j model.Job) bool { return s.traits(j.Kind).Removes && j.Evidence == model.Unlogged }) != nil
}

// NoteEvidence follows a request for a comparison, and marks the waiting jobs that took it up. After
// an unlogged change, a job that stopped before a mass delete counts again: the rows may be back.
func (s *State) NoteEvidence(index string, evidence model.Evidence) {
	for job := range s.openJobs(index) {
		if traits := s.traits(job.Kind); !job.Started && traits.Removes && traits.BlocksWait && job.From == nil {
			job.Evidence = max(job.Evidence, evidence)
		}
	}
	if evidence == model.Unlogged {
		s.resumeStopped(index, false)
	}
}

// NoteUnlogged has every index compared in full, because the tables may have changed in any way.
func (s *State) NoteUnlogged(cause string) {
	for _, g := range s.doc.Generations {
		s.RequestReconcile(g.Index(), cause)
		s.NoteEvidence(g.Index(), model.Unlogged)
	}
}

// NoteLoggedRows follows a fan-out or a cascade whose work a waiting reconcile may have taken up.
func (s *State) NoteLoggedRows(index string) {
	if s.fullPassAhead(index) {
		s.NoteEvidence(index, model.Logged)
	}
}

// ShardsToCompare returns the shards that an index's open jobs are about.
func (s *State) ShardsToCompare(index string) (shards []model.Shard) {
	for job := range s.openJobs(index) {
		if job.Scope != nil {
			shards = append(shards, job.Scope.Shards...)
		}
	}
	return shards
}

// NoteEvidenceOf records what a job has itself found in the log.
func (s *State) NoteEvidenceOf(id string, evidence model.Evidence) {
	s.changeJob(id, func(job *model.Job) { job.Evidence = max(job.Evidence, evidence) })
}

// StopBeforeMassDelete pauses the work of a job until a person decides. That work then starts
// again from its beginning, since what it has compared so far may have been the wrong rows.
// A generation has one stopped job, and its other comparisons queue behind that.
func (s *State) StopBeforeMassDelete(id string, found model.MassDelete) {
	job := s.job(id)
	if job == nil || !IsOpen(*job) || s.generation(job.Generation) == nil {
		return
	}
	g, traits := s.generation(job.Generation), s.traits(job.Kind)
	s.jobChanges++
	if traits.BlocksWait {
		s.restart(job, model.JobProgress{Reconciling: job.Reconciling})
	}
	if g.MassDelete == nil {
		found.Job, found.Since = id, s.now()
		// A wait that follows the answer must cover the deletes, and it does not wait for this kind of job.
		if !traits.BlocksWait {
			found.Job = s.addJob(*g, model.Job{Kind: model.JobReconcile, Started: true, Cause: fmt.Sprintf("job %s, a %s, found many documents without a row", id, job.Kind)})
		}
		stopped := s.job(found.Job)
		stopped.State, stopped.Waiting, stopped.Evidence, stopped.Approved = model.JobPaused, "", model.Unlogged, 0
		stopped.Outcome = fmt.Sprintf("it would remove %d of %d documents", found.Documents, found.Total)
		g.MassDelete = &found
	}
	if !traits.BlocksWait {
		s.FailJob(id, asError([]cause.Cause{StoppedCause(*g)}).Error())
	}
}

// resumeStopped lets the job go on that stopped before a mass delete, if there is one. Unless approved, it counts again.
func (s *State) resumeStopped(index string, approved bool) {
	g := s.generation(index)
	if g == nil || g.MassDelete == nil {
		return
	}
	s.changeJob(g.MassDelete.Job, func(job *model.Job) {
		job.State, job.Outcome = model.JobRunning, ""
		if approved {
			job.Approved = g.MassDelete.Documents
			job.Outcome = fmt.Sprintf("--force approved the removal of %d documents", job.Approved)
		}
	})
	s.clearStop(g)
}

// resumePrevious follows a comparison of the live generation. The one that is kept for
// a rollback may lose what the live one has lost, so it needs no approval of its own.
func (s *State) resumePrevious(done model.Job) {
	if previous := s.withRole(done.Alias, model.Previous); previous != nil && previous.Index() != done.Generation {
		s.resumeStopped(previous.Index(), false)
	}
}

func (s *State) clearStop(g *model.Generation) {
	g.MassDelete = nil
	s.jobChanges++
	s.recoveries++
}

// Stopped reports whether the job is the one that waits for a person's word on a mass delete.
func (s *State) Stopped(job model.Job) bool {
	g := s.generation(job.Generation)
	return g != nil && g.MassDelete != nil && g.MassDelete.Job == job.ID
}

// HeldByMassDelete returns why an open job cannot end until a person decides on a mass delete, or nil.
func (s *State) HeldByMassDelete(job model.Job) error {
	g, traits := s.generation(job.Generation), s.traits(job.Kind)
	if g == nil || g.MassDelete == nil || !IsOpen(job) || !traits.Removes && !traits.Fills {
		return nil
	}
	return asError([]cause.Cause{StoppedCause(*g)})
}

// StoppedCause is the cause of a generation that has a MassDelete.
func StoppedCause(g model.Generation) cause.Cause {
	m := g.MassDelete
	ids := make([]string, len(m.Samples))
	for i, id := range m.Samples {
		ids[i] = fmt.Sprintf("%q", id)
	}
	detail := fmt.Sprintf("job %s stopped before removing %d of the %d documents of %s, such as %s: MySQL has no rows for them, and no logged change explains that",
		m.Job, m.Documents, m.Total, g.Index(), strings.Join(ids, ", "))
	next := fmt.Sprintf("if they are to go, run `tidemark jobs resume %s --force`; if not, restore the rows or point mysql.url at the right server, then run `tidemark jobs resume %[1]s`", m.Job)
	return cause.New(cause.MassDelete, m.Since, detail, next)
}
