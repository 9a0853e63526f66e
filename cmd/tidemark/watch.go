package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

// runJob asks for a job and shows its progress until it ends.
func (a *app) runJob(ctx context.Context, request model.Request) (model.Job, error) {
	p := a.newProgress()
	job, err := a.pipeline.RunJob(ctx, request, p.showJob)
	p.clear()
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return job, a.leftBehind(context.WithoutCancel(ctx), job.ID)
	}
	return job, err
}

// leftBehind says what became of a job whose command was interrupted.
func (a *app) leftBehind(ctx context.Context, id string) error {
	if id == "" {
		return errors.New("interrupted before the leader answered; `tidemark jobs list` shows whether the job started")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	fate := "is saved, and goes on under the next `tidemark run`"
	if status, err := a.pipeline.Node().Status(ctx); err == nil && present.Leads(status) {
		fate = "is still running in " + status.Leader.ID
	}
	return fmt.Errorf("interrupted; job %s %s\nfollow it with `tidemark jobs resume %[1]s --wait`, or stop it with `tidemark jobs cancel %[1]s`", id, fate)
}

// finishJob runs a job, prints its result, and fails if failed documents remain.
func (a *app) finishJob(ctx context.Context, request model.Request) error {
	job, err := a.runJob(ctx, request)
	if err != nil {
		return err
	}
	a.printResult(job)
	return a.pipeline.CheckFailures(ctx, job.Alias)
}

func (a *app) printResult(job model.Job) {
	result := fmt.Sprintf("%s of %s done: %s", job.Kind, job.Alias, plural.Of(job.Rows, "row"))
	switch job.Kind {
	case model.JobRebuild:
		result += "; the alias now points to " + job.Generation
	case model.JobRollback:
		result = fmt.Sprintf("rollback of %s done; the alias now points to %s", job.Alias, job.Generation)
	}
	if job.Outcome != "" {
		result += "; " + printable(job.Outcome)
	}
	fmt.Fprintln(a.stdout, result)
}
