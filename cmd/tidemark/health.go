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

func liveGeneration(index pipeline.IndexStatus) (_ pipeline.GenerationStatus, built bool) {
	for _, g := range index.Generations {
		if g.State == pipeline.Live {
			return g, true
		}
	}
	return pipeline.GenerationStatus{}, false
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
		live, built := liveGeneration(status.Indexes[alias])
		if !built {
			return alias + " has no live generation yet"
		}
		if live.Problem != "" {
			return live.Problem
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
