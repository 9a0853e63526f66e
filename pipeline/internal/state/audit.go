package state

import (
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

// Drift that has been repaired is reported for so long.
const driftReported = 24 * time.Hour

// dueForComparison returns the live generations that were last compared longer ago than interval, the longest first.
func (s *State) dueForComparison(interval time.Duration) []model.Generation {
	due := slices.DeleteFunc(s.Generations(), func(g model.Generation) bool {
		return g.Role != model.Live || !g.Filled || Halted(g) != "" || g.MassDelete != nil || s.IsReconciling(g.Index(), s.doc.LastJob) ||
			s.now().Sub(g.Compared) <= interval
	})
	slices.SortStableFunc(due, func(a, b model.Generation) int { return a.Compared.Compare(b.Compared) })
	return due
}

func (s *State) requestComparison(index string, kind model.JobKind) (added bool) {
	added = s.RequestOnce(index, kind, "scheduled")
	if added {
		s.generation(index).Compared = s.now() // cancelling the job skips this turn
	}
	return added
}

// RequestDueRepairs adds a repair for each index that is due one. Poll mode needs them to bring hard deletes.
func (s *State) RequestDueRepairs(interval time.Duration) {
	for _, g := range s.dueForComparison(interval) {
		s.requestComparison(g.Index(), model.JobRepair)
	}
}

// RequestAudit adds a comparison of one index that is due, unless another is under
// way. So the load on MySQL does not grow with the number of indexes.
func (s *State) RequestAudit(kind model.JobKind, interval time.Duration) {
	if s.AnyOpenJob(func(j model.Job) bool { return j.Scheduled() && s.canAdvance(j) }) {
		return
	}
	for _, g := range s.dueForComparison(interval) {
		if s.requestComparison(g.Index(), kind) {
			return
		}
	}
}

// PendingAudits returns the indexes whose audit is due or under way and needs only time, each with when that began.
func (s *State) PendingAudits(interval time.Duration) map[string]time.Time {
	pending := map[string]time.Time{}
	for _, g := range s.dueForComparison(interval) {
		pending[g.Index()] = g.Compared.Add(interval)
	}
	for _, j := range s.doc.Jobs {
		switch {
		case j.Scheduled() && s.canAdvance(j):
			pending[j.Generation] = j.Created
		case j.State == model.JobPaused && (j.Kind == model.JobVerify || j.Kind == model.JobRepair):
			delete(pending, j.Generation)
		}
	}
	return pending
}

// WorkBeforeAudit finds a job that an audit gives way to.
func (s *State) WorkBeforeAudit() (model.Job, bool) {
	return copyOf(first(s.doc.Jobs, func(j model.Job) bool { return !j.Scheduled() && j.Started && s.canAdvance(j) }))
}

// canAdvance reports whether a job needs nothing that a person must bring about.
func (s *State) canAdvance(j model.Job) bool {
	g := s.generation(j.Generation)
	return j.State == model.JobRunning && g != nil && Halted(*g) == "" && g.MassDelete == nil && !needsServers(j, g.Gaps)
}

// EndAudits cancels the scheduled comparisons that match. What they have found stays on record.
func (s *State) EndAudits(match func(model.Job) bool, why string) {
	for i := range s.doc.Jobs {
		if job := &s.doc.Jobs[i]; IsOpen(*job) && job.Scheduled() && match(*job) {
			s.end(job, model.JobCancelled, why)
		}
	}
}

// NoteCompared records the end of a verify or a repair, with what it found wrong though no change was on its way.
func (s *State) NoteCompared(job model.Job, r model.Report) {
	s.changeGeneration(job.Generation, func(g *model.Generation) {
		job.Report = r
		s.noteVerified(g, job)
		if job.Scheduled() && r.Differences() == 0 && s.RecentDrift(*g) > 0 {
			g.Drift.Remaining = 0
			return
		}
		s.noteDrift(g, job, r)
	})
}

func (s *State) noteDrift(g *model.Generation, job model.Job, r model.Report) {
	g.Drift = model.Drift{Found: s.now(), Missing: r.Missing, Stale: r.Stale, Orphaned: r.Orphaned, Remaining: r.Differences(), Scheduled: job.Scheduled()}
	if !s.traits(job.Kind).ReadOnly {
		g.Drift.Remaining = 0
	}
}

// noteVerified follows a comparison of the whole index. One that passed over a shard, or left a difference, proves nothing.
func (s *State) noteVerified(g *model.Generation, job model.Job) {
	g.Compared = s.now()
	left := job.Report.Unrepairable
	if s.traits(job.Kind).ReadOnly {
		left = job.Report.Differences()
	}
	if left == 0 && GapError(g.Index(), g.Gaps) == nil && job.Began.After(g.Verified) {
		g.Verified = job.Began
	}
}

// RecentDrift counts the wrong documents that the audit has found lately, repaired or not.
func (s *State) RecentDrift(g model.Generation) int64 {
	if d := g.Drift; d.Scheduled && s.now().Sub(d.Found) < driftReported {
		return d.Missing + d.Stale + d.Orphaned
	}
	return 0
}
