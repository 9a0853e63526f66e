package state

import "github.com/tidemark/tidemark/internal/model"

// LeaveBehind records that the checkpoint is about to pass changes which the index has not taken.
// queued says that this term's queue has them. The job starts from Applied, like that of a blocked
// index, so that the oldest open catch-up always covers the others.
func (s *State) LeaveBehind(index string, queued bool) {
	g := s.generation(index)
	if g == nil || s.fullPassAhead(index) {
		return
	}
	if waiting := s.openJob(index, func(j model.Job) bool { return !j.Started && j.From != nil }); waiting != nil {
		waiting.Queued = waiting.Queued && queued
		return
	}
	s.addJob(*g, model.Job{Kind: model.JobCatchUp, Cause: "the index fell behind the others", From: new(s.doc.Applied), Queued: queued})
}

// Unqueue makes the index's open catch-ups read the log, because its queue will not bring all that they are for.
func (s *State) Unqueue(index string) {
	for job := range s.openJobs(index) {
		job.Queued = false
	}
}

// CatchesUpByItself reports whether a job with a number up to last brings the index changes that it lacks, and needs nobody's word to end.
func (s *State) CatchesUpByItself(index string, last int) bool {
	return s.openJob(index, func(j model.Job) bool {
		return place(j) <= last && j.State == model.JobRunning && s.BlocksWait(j) && s.HeldByMassDelete(j) == nil
	}) != nil
}

// whyNoCatchUp returns "" if g can make up for all that it has missed by reading the log after
// g.Resume and rewinding its jobs. Otherwise it returns the cause of the reconcile that g needs.
func (s *State) whyNoCatchUp(g model.Generation, shape string) string {
	switch {
	case g.Shape != "", g.Resume != nil && g.Resume.Shape != shape:
		return "the schema changed"
	case g.Resume == nil:
		return "changes were not being followed"
	case !s.canRewindJobs(g):
		return "the index stopped taking writes just as a job ended"
	}
	return ""
}

// requestCatchUp sends an open catch-up back to its start, so that it covers this gap too.
func (s *State) requestCatchUp(g model.Generation) {
	if open := s.openJob(g.Index(), func(j model.Job) bool { return j.From != nil }); open != nil {
		s.restart(open, model.JobProgress{})
	} else if !s.fullPassAhead(g.Index()) {
		s.addJob(g, model.Job{Kind: model.JobCatchUp, Cause: "the index took no writes for a time", From: &g.Resume.Position})
	}
}

// NoteWait records what an index has waited for since a time, or with "" that it waits for nothing.
func (s *State) NoteWait(index string, wait model.Wait) {
	s.changeGeneration(index, func(g *model.Generation) { g.Wait = wait })
}
