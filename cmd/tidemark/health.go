package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/pipeline"
)

// pipelineView is the part of a pipeline.Node that health is judged by.
type pipelineView interface {
	Aliases() []string
	Status(context.Context) (pipeline.Status, error)
}

func leads(status pipeline.Status) bool { return status.Leader != nil && status.Leader.Alive }

func open(job pipeline.JobStatus) bool {
	return job.State == pipeline.JobRunning || job.State == pipeline.JobPaused
}

// unready returns why the indexes cannot be relied on to follow MySQL, or "".
func unready(status pipeline.Status, aliases []string) string {
	if !leads(status) {
		return "no process leads the pipeline; start `tidemark run`"
	}
	if status.Stalled != "" {
		return "stalled at " + status.Stalled
	}
	for _, alias := range aliases {
		generations := status.Indexes[alias].Generations
		live := slices.IndexFunc(generations, func(g pipeline.GenerationStatus) bool { return g.State == pipeline.Live })
		if live < 0 {
			return alias + " has no live generation yet"
		}
		if problem := generations[live].Problem; problem != "" {
			return problem
		}
	}
	for _, job := range status.Jobs {
		if open(job) && job.Kind == pipeline.JobSnapshot && slices.Contains(aliases, job.Index) {
			return describeOpenJob(job)
		}
	}
	return ""
}

func describeOpenJob(job pipeline.JobStatus) string {
	return fmt.Sprintf("job %s, the %s of %s, is %s at %s rows", job.ID, job.Kind, job.Index, job.State, rowsOf(job))
}
