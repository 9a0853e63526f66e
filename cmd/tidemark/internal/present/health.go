package present

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/pipeline"
)

// Node is the part of a pipeline.Node that health is judged by.
type Node interface {
	Aliases() []string
	Status(context.Context) (pipeline.Status, error)
}

// Leads reports whether a live process holds the lease.
func Leads(status pipeline.Status) bool { return status.Leader != nil && status.Leader.Alive }

// IsOpen reports whether the job has not ended.
func IsOpen(job pipeline.JobStatus) bool {
	return job.State == pipeline.JobRunning || job.State == pipeline.JobPaused
}

// LiveGeneration returns the generation that the alias points to.
func LiveGeneration(index pipeline.IndexStatus) (_ pipeline.GenerationStatus, built bool) {
	for _, g := range index.Generations {
		if g.State == pipeline.Live {
			return g, true
		}
	}
	return pipeline.GenerationStatus{}, false
}

// Unready returns why the indexes cannot be relied on to follow MySQL, or "".
func Unready(status pipeline.Status, aliases []string) string {
	if !Leads(status) {
		return "no process leads the pipeline; start `tidemark run`"
	}
	if status.Stalled != "" {
		return "stalled at " + status.Stalled
	}
	for _, alias := range aliases {
		live, built := LiveGeneration(status.Indexes[alias])
		if !built {
			return alias + " has no live generation yet"
		}
		if live.Problem != "" {
			return live.Problem
		}
	}
	for _, job := range status.Jobs {
		if IsOpen(job) && job.Kind == pipeline.JobSnapshot && slices.Contains(aliases, job.Index) {
			return DescribeOpenJob(job)
		}
	}
	return ""
}

// DescribeOpenJob says how far the job has come.
func DescribeOpenJob(job pipeline.JobStatus) string {
	return fmt.Sprintf("job %s, the %s of %s, is %s at %s rows", job.ID, job.Kind, job.Index, job.State, RowsOf(job))
}

// HoldUp says what a wait is most likely waiting for.
func HoldUp(ctx context.Context, node Node) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	status, err := node.Status(ctx)
	if err != nil {
		return "cannot read the pipeline's state: " + err.Error()
	}
	if why := Unready(status, node.Aliases()); why != "" {
		return why
	}
	for _, job := range status.Jobs {
		if job.BlocksWait {
			return DescribeOpenJob(job)
		}
	}
	if name := laggard(status); name != "" {
		return fmt.Sprintf("the changes of MySQL server %s are read %.1fs late", name, status.Servers[name].LagSeconds)
	}
	return fmt.Sprintf("the lag is %.1fs, with %s events in Kafka", status.LagSeconds, Grouped(status.KafkaBacklog))
}
