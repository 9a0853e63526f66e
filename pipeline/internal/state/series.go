package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
)

const (
	// seriesGap is the longest time without a job that does not end a series.
	seriesGap = 3 * time.Second
	// maxSeries bounds what a generation stores.
	maxSeries = 4

	fixWidelyUsed = "keep such changes rare, or leave the columns that change out of the documents"
)

// NoteReconcileTrigger follows a request for a reconcile, and records which change the waiting one is for.
func (s *State) NoteReconcileTrigger(index string, trigger model.Trigger) {
	waiting := s.openJob(index, func(j model.Job) bool {
		return !j.Started && (j.Kind == model.JobReconcile || j.Kind == model.JobShards)
	})
	if waiting != nil {
		waiting.Table = cmp.Or(waiting.Table, trigger.Table)
		s.extendSeries(*waiting, model.JobReconcile, trigger)
	}
}

// noteWidelyUsed follows a request for a fan-out or a cascade, which may have become a reconcile.
func (s *State) noteWidelyUsed(index, table string) {
	if pass := s.openJob(index, func(j model.Job) bool { return !j.Started && j.Kind == model.JobReconcile }); pass != nil {
		s.NoteReconcileTrigger(index, model.Trigger{Table: table, Reason: pass.Cause, Fix: fixWidelyUsed})
	} else if waiting := s.openJob(index, func(j model.Job) bool { return !j.Started && changedTable(j) == table }); waiting != nil && table != "" {
		s.extendSeries(*waiting, waiting.Kind, model.Trigger{Table: table, Reason: waiting.Cause, Fix: fixWidelyUsed})
	}
}

// changedTable is the table whose rows a fan-out or a cascade is for, or "".
func changedTable(job model.Job) string {
	switch {
	case job.Lookup != nil:
		return job.Lookup.Table
	case job.KeySearch != nil:
		return job.KeySearch.Table
	}
	return ""
}

func (s *State) extendSeries(job model.Job, kind model.JobKind, trigger model.Trigger) {
	g := s.generation(job.Generation)
	all := s.Series(*g)
	at := slices.IndexFunc(all, func(series model.JobSeries) bool { return series.Table == trigger.Table && series.Kind == kind })
	if at < 0 && len(all) == maxSeries {
		return
	}
	if at < 0 {
		at, all = len(all), append(all, model.JobSeries{Kind: kind, Since: s.now()})
	}
	series := &all[at]
	series.Trigger = trigger
	if series.LastJob != job.ID {
		series.Jobs, series.LastJob, series.Latest = series.Jobs+1, job.ID, s.now()
	}
	g.Series = all
}

// Series returns a copy of a generation's series that still go on, the oldest first.
func (s *State) Series(g model.Generation) []model.JobSeries {
	now := s.now()
	return lists.Filter(g.Series, func(series model.JobSeries) bool {
		last, known := s.Job(series.LastJob)
		return known && (IsOpen(last) || now.Sub(last.Ended) < seriesGap || restAfter(last, now) > 0)
	})
}
