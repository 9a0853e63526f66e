package state

import (
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// A job's progress counts what Kafka has acknowledged, and sinks drop the events of a skipped index. So each
// job also keeps the progress that the index has taken, and goes back to that when the index is followed again.

// noteJobsApplied records that an index has taken all that its jobs had written in an earlier state.
func (s *State) noteJobsApplied(earlier *State, followed map[string]bool) {
	before := map[string]*model.Job{}
	for i := range earlier.doc.Jobs {
		before[earlier.doc.Jobs[i].ID] = &earlier.doc.Jobs[i]
	}
	for i := range s.doc.Jobs {
		job := &s.doc.Jobs[i]
		switch was := before[job.ID]; {
		case job.Unapplied && s.generation(job.Generation) == nil:
			forgetWork(job)
		case was == nil || !followed[job.Generation]:
		case !IsOpen(*was):
			forgetWork(job)
		case s.writes(*was) && (IsOpen(*job) || job.Unapplied) && earlier.restarts == s.restarts:
			job.Applied = new(was.JobProgress)
		}
	}
}

// writes reports whether a job may have written documents.
func (s *State) writes(j model.Job) bool { return j.Started && !s.traits(j.Kind).ReadOnly }

// canReopen reports whether a job's end has no effect but its writes, and nobody reads its outcome.
func (s *State) canReopen(j model.Job) bool {
	return s.writes(j) && j.Request == "" && !j.Scheduled() && !s.traits(j.Kind).Fills
}

// forgetWork drops what only a job that may run again needs.
func forgetWork(job *model.Job) {
	job.Lookup, job.KeySearch, job.From, job.Scope, job.History = nil, nil, nil, nil, model.Position{}
	job.Applied, job.Unapplied = nil, false
}

// restart gives a job a progress that no earlier one may replace.
func (s *State) restart(job *model.Job, from model.JobProgress) {
	job.JobProgress, job.Applied = from, &from
	s.restarts++
}

// canRewindJobs reports whether every job that may have had writes dropped can make them again.
func (s *State) canRewindJobs(g model.Generation) bool {
	unapplied := g.EndedJobs - g.AppliedJobs
	for _, job := range s.doc.Jobs {
		if job.Unapplied && job.Generation == g.Index() {
			unapplied--
		}
	}
	// A generation that counts as filled may be given the alias, or keep it, without its fill.
	fill, filling := s.OpenFill(g.Index())
	filledTooSoon := filling && g.Filled && (fill.Applied == nil || fill.Applied.Cursor.Phase != watermark.Finished)
	return unapplied == 0 && !filledTooSoon
}

// rewindJobs sends the jobs of g back to the progress that its index has taken.
func (s *State) rewindJobs(g *model.Generation) {
	for i := range s.doc.Jobs {
		job := &s.doc.Jobs[i]
		if job.Generation != g.Index() {
			continue
		}
		if job.Unapplied {
			job.State, job.Ended, job.Unapplied, job.Queued = model.JobRunning, time.Time{}, false, false
			g.EndedJobs--
			s.jobChanges++
		}
		if IsOpen(*job) && s.writes(*job) {
			applied, _ := copyOf(job.Applied)
			s.restart(job, applied)
		}
	}
}
