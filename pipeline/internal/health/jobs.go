package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

const (
	// A series of fewer jobs may be one burst of changes.
	jobsInALongSeries = 3

	waitForJob = "wait; `tidemark jobs list` shows its progress"
)

// ofJobs returns the oldest cause of each code.
func (j judge) ofJobs(alias string) (causes []cause.Cause) {
	live, _ := j.State.Live(alias)
	causes = j.ofLongSeries(live)
	explained := len(causes) > 0
	for _, job := range j.doc.Jobs {
		if job.Alias != alias {
			continue
		}
		for _, c := range j.ofJob(job, live) {
			known := slices.ContainsFunc(causes, func(other cause.Cause) bool { return other.Code == c.Code })
			if !known && (c.Code != cause.CatchingUp || !explained) {
				causes = append(causes, c)
			}
		}
	}
	return causes
}

func nameOf(job model.Job) string {
	return fmt.Sprintf("job %s, the %s of %s,", job.ID, job.Kind, job.Alias)
}

func (j judge) ofJob(job model.Job, live model.Generation) []cause.Cause {
	g, _ := j.State.Generation(job.Generation)
	switch {
	case j.State.StandsFailed(job):
		return one(cause.RebuildFailed, job.Ended, nameOf(job)+" failed: "+job.Outcome, "fix that, then run `tidemark rebuild "+job.Alias+"` again; searches are not affected")
	case !state.IsOpen(job):
		return nil
	case g.Role != model.Live && j.State.Stopped(job):
		stop := state.StoppedCause(g)
		return one(cause.JobPaused, stop.Since, stop.Detail, stop.Next)
	case j.State.HeldByMassDelete(job) != nil: // the stop is a cause of its own, and the jobs behind it follow from that
		return nil
	}
	causes := j.needsAPerson(job, g)
	if job.Generation != live.Index() {
		return causes
	}
	detail, next := fmt.Sprintf("%s is %s", nameOf(job), job.State), waitForJob
	if job.Waiting != "" {
		detail += " (waiting: " + job.Waiting + ")"
	}
	holdUps := causes
	if fill, filling := j.State.OpenFill(job.Generation); filling && !job.Started && len(holdUps) == 0 {
		holdUps = j.needsAPerson(fill, g)
	}
	if len(holdUps) > 0 {
		next = holdUps[0].Next
	}
	switch {
	case job.Kind == model.JobSnapshot:
		return append(causes, cause.New(cause.FirstLoad, job.Created, detail, next))
	case j.State.BlocksWait(job) && (job.Kind == model.JobReconcile || j.isBehind(live)):
		return append(causes, cause.New(cause.CatchingUp, j.catchingUpSince(job, live), detail+"; its cause: "+job.Cause, next))
	}
	return causes
}

// needsAPerson returns why an open job of g will not end by itself. What halts a live generation is that generation's cause.
func (j judge) needsAPerson(job model.Job, g model.Generation) []cause.Cause {
	obstacle := j.State.Obstacle(job)
	switch {
	case job.State == model.JobPaused:
		return one(cause.JobPaused, time.Time{}, nameOf(job)+" is paused", "run `tidemark jobs resume "+job.ID+"`")
	case job.Scheduled(): // an audit gives way to everything, and nothing waits for it
		return nil
	case g.Role != model.Live && g.Block.Cause != "" && j.State.IsTakingAlias(g.Index()):
		swap, _ := j.State.OpenSwap(g.Alias)
		c := cause.New(cause.JobStalled, g.Block.Since, nameOf(swap)+" cannot advance: "+state.Blocked(g).Detail, g.Block.Fix+", and it goes on by itself")
		c.Part = cause.Cluster
		return []cause.Cause{c}
	case obstacle.Seen.Sub(obstacle.Since) > j.Tuning.StallAfter:
		return one(cause.JobStalled, obstacle.Since, nameOf(job)+" cannot advance: "+obstacle.Cause, obstacle.Fix+", and it goes on by itself")
	}
	return nil
}

func (j judge) isBehind(g model.Generation) bool { return j.State.LagOf(g, 0) > j.usualLag() }

// catchingUpSince counts from the first of the jobs that have followed each other.
func (j judge) catchingUpSince(job model.Job, live model.Generation) time.Time {
	for _, series := range j.State.Series(live) {
		if series.Kind == job.Kind && series.Since.Before(job.Created) {
			return series.Since
		}
	}
	return job.Created
}

// ofLongSeries names the tables that cause one job after another, so that waiting does not help.
func (j judge) ofLongSeries(live model.Generation) []cause.Cause {
	long := lists.Filter(j.State.Series(live), func(series model.JobSeries) bool {
		lasts := series.Jobs >= jobsInALongSeries && series.Latest.Sub(series.Since) > j.Tuning.StallAfter
		return lasts && (series.Kind == model.JobReconcile || j.isBehind(live))
	})
	if len(long) == 0 {
		return nil
	}
	details := lists.Map(long, func(series model.JobSeries) string {
		changes := "changes"
		if series.Table != "" {
			changes += " to " + series.Table
		}
		return fmt.Sprintf("%s have caused %d %s jobs of %s in a row: %s", changes, series.Jobs, series.Kind, live.Alias, series.Reason)
	})
	next := cmp.Or(long[0].Fix, "find what makes that happen so often") + "; after a change to the definition, run `tidemark apply`"
	c := cause.New(cause.CostlyChanges, long[0].Since, strings.Join(details, "; "), next)
	c.Table = long[0].Table
	return []cause.Cause{c}
}
