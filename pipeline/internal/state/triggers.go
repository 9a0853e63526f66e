package state

import (
	"reflect"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	// MaxLookupValues is the most values that one query looks up.
	MaxLookupValues = 500
	// Past these limits a reconcile is cheaper to store, and often to run.
	maxQueuedFanOuts   = 64
	maxKeySearchValues = 2000
	maxLookupWeight    = 2 * MaxLookupValues
	// After a reconcile, the next rests so many times as long as that one took, up to maxRest.
	restPerWork = 4
	maxRest     = 5 * time.Minute
)

// fullPassAhead reports whether a job that has yet to start will cover any change.
func (s *State) fullPassAhead(index string) bool {
	return s.openJob(index, func(j model.Job) bool { return !j.Started && s.traits(j.Kind).FullPass }) != nil
}

// RequestReconcile has the index compared in full, and reports whether that took a new job.
func (s *State) RequestReconcile(index, cause string) bool {
	g := s.generation(index)
	if g == nil || s.fullPassAhead(index) {
		return false
	}
	s.addJob(*g, model.Job{Kind: model.JobReconcile, Cause: cause})
	return true
}

// ReplaceByReconcile hands a job's work to a reconcile, which every wait for that job must then wait for.
func (s *State) ReplaceByReconcile(id, cause string) {
	job, _ := s.Job(id)
	if !IsOpen(job) {
		return
	}
	s.NoteOutcome(id, "a reconcile took its place, because "+cause)
	s.RequestReconcile(job.Generation, cause)
	s.NoteReconcileTrigger(job.Generation, model.Trigger{Table: changedTable(job), Reason: cause})
	s.NoteLoggedRows(job.Generation)
	if pass := s.openJob(job.Generation, func(j model.Job) bool { return !j.Started && s.traits(j.Kind).FullPass }); pass != nil {
		pass.Replaces = min(place(*pass), place(job))
		pass.Awaited = pass.Awaited || job.Awaited
		s.jobChanges++
	}
}

// RestBefore returns how long a reconcile should wait, so that a stream of triggers
// shares few passes and leaves MySQL idle most of the time.
func (s *State) RestBefore(job model.Job) (rest time.Duration) {
	if job.Started || job.Awaited || job.Request != "" || job.Scope != nil && !job.Scope.Deletes {
		return 0
	}
	now := s.now()
	for _, last := range s.doc.Jobs {
		if last.Generation == job.Generation {
			rest = max(rest, restAfter(last, now))
		}
	}
	return rest
}

// restAfter returns what is left of the rest that follows a finished reconcile.
func restAfter(job model.Job, now time.Time) time.Duration {
	if job.Kind != model.JobReconcile && job.Kind != model.JobShards || job.State != model.JobDone || job.Began.IsZero() {
		return 0
	}
	return max(0, min(restPerWork*job.Ended.Sub(job.Began), maxRest)-max(0, now.Sub(job.Ended)))
}

// RequestReconcileAll has every index compared in full.
func (s *State) RequestReconcileAll(cause string) {
	for _, g := range s.doc.Generations {
		s.RequestReconcile(g.Index(), cause)
	}
}

// RequestReconcileAfterFill has an index compared although a fill is ahead. A fill deletes nothing.
func (s *State) RequestReconcileAfterFill(index string) {
	if g := s.generation(index); g != nil {
		s.addJob(*g, model.Job{Kind: model.JobReconcile, Cause: "the index held documents before it was filled"})
	}
}

// RequestFullPasses has each index compared, unless a full pass with a number above since does that.
func (s *State) RequestFullPasses(indexes []string, since int) {
	for _, index := range indexes {
		covered := slices.ContainsFunc(s.doc.Jobs, func(j model.Job) bool {
			return j.Generation == index && number(j) > since && s.traits(j.Kind).FullPass && (IsOpen(j) || j.State == model.JobDone)
		})
		if !covered {
			s.RequestReconcile(index, "asked for")
		}
	}
}

// RequestFanOut has the documents that a lookup touches rewritten. It joins a waiting
// fan-out of the same include, so a document that both touch is written once.
func (s *State) RequestFanOut(index string, lookup model.Lookup) {
	g, queued := s.generation(index), 0
	if g == nil || s.fullPassAhead(index) {
		return
	}
	defer s.noteWidelyUsed(index, lookup.Table)
	if lookup.EveryRoot && s.RowsInDoubt(index) || lookup.Weight() > maxLookupWeight {
		s.RequestReconcile(index, "widely used rows of "+lookup.Step+" changed")
		return
	}
	for job := range s.openJobs(index) {
		if job.Lookup == nil {
			continue
		}
		queued++
		if job.Started || !job.Lookup.SameStep(lookup) {
			continue
		}
		if values := union(job.Lookup.Values, lookup.Values); len(values) <= MaxLookupValues && lookup.With(values).Weight() <= maxLookupWeight {
			job.Lookup, job.Merged = new(lookup.With(values)), s.now()
			return
		}
	}
	if queued >= maxQueuedFanOuts {
		s.RequestReconcile(index, "too many widely used rows changed at once")
		return
	}
	s.addJob(*g, model.Job{Kind: model.JobFanOut, Cause: "a widely used row of " + lookup.Step + " changed", Lookup: &lookup})
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// RequestCascade has the documents that hold some values rewritten.
func (s *State) RequestCascade(index string, keySearch model.KeySearch) {
	g := s.generation(index)
	if g == nil || s.fullPassAhead(index) {
		return
	}
	defer s.noteWidelyUsed(index, keySearch.Table)
	queued := s.openJob(index, func(j model.Job) bool {
		return !j.Started && j.KeySearch != nil && slices.Equal(j.KeySearch.Field, keySearch.Field) && reflect.DeepEqual(j.KeySearch.Parts, keySearch.Parts)
	})
	if queued != nil {
		keySearch.Values = union(queued.KeySearch.Values, keySearch.Values)
	}
	switch {
	case len(keySearch.Values) > maxKeySearchValues:
		s.RequestReconcile(index, "a foreign key cascaded from too many rows at once")
	case queued != nil:
		queued.KeySearch = &keySearch
	default:
		s.addJob(*g, model.Job{Kind: model.JobCascade, Cause: "rows changed without their keys being logged", KeySearch: &keySearch})
	}
}

// RequestOnce adds a job unless one of its kind is open for the index, and reports whether it did.
func (s *State) RequestOnce(index string, kind model.JobKind, cause string) bool {
	g := s.generation(index)
	if g == nil || s.openJob(index, func(j model.Job) bool { return j.Kind == kind }) != nil {
		return false
	}
	s.addJob(*g, model.Job{Kind: kind, Cause: cause})
	return true
}
