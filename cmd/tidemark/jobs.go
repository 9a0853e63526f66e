package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
)

func (a *app) jobsCommand() *cobra.Command {
	var asJSON bool
	var resuming controlOptions
	list := &cobra.Command{
		Use:     "list",
		Short:   "List the open jobs and the latest that ended",
		Example: "  tidemark jobs list\n  tidemark jobs list --json",
		Args:    cobra.NoArgs,
		RunE: a.withPipeline(func(ctx context.Context, _ []string) error {
			status, err := a.readStatus(ctx)
			if err != nil {
				return err
			}
			if asJSON {
				return present.JSON(a.stdout, map[string][]model.JobStatus{"jobs": status.Jobs})
			}
			return a.printJobs(status.Jobs)
		}),
	}
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	resume := a.controlCommand(model.AskResume, "Let a paused job go on", "resumed", &resuming)
	resume.Example += "\n  tidemark jobs resume 7 --wait    # also for a job whose command was interrupted" +
		"\n  tidemark jobs resume 7 --force   # let it remove the documents that it stopped before"
	resume.Flags().BoolVar(&resuming.force, "force", false, "approve the mass delete that the job stopped before")
	resume.Flags().BoolVar(&resuming.wait, "wait", false, "show the job's progress until it ends, and do its work if no process leads")
	command := &cobra.Command{
		Use:     "jobs",
		Short:   "List, pause, resume or cancel long work",
		Example: "  tidemark jobs list\n  tidemark jobs pause 7",
		Args:    cobra.NoArgs,
		RunE:    needsSubcommand,
	}
	command.AddCommand(list, resume,
		a.controlCommand(model.AskPause, "Stop a job where it is, until it is resumed", "paused", &controlOptions{}),
		a.controlCommand(model.AskCancel, "End a job for good", "cancelled", &controlOptions{}))
	return command
}

// controlOptions are the flags of `jobs resume`.
type controlOptions struct{ wait, force bool }

func (a *app) controlCommand(action model.Action, short, done string, options *controlOptions) *cobra.Command {
	return &cobra.Command{
		Use:     string(action) + " ID",
		Short:   short,
		Example: fmt.Sprintf("  tidemark jobs %s 7", action),
		Args:    oneArgument("an ID from `tidemark jobs list`"),
		RunE: a.withPipeline(func(ctx context.Context, args []string) error {
			if options.force {
				action = model.AskForce
			}
			if options.wait {
				return a.followJob(ctx, action, args[0])
			}
			if err := a.pipeline.Reach(ctx, tidemark.Elasticsearch); err != nil {
				return err
			}
			if err := a.pipeline.Node().Control(ctx, action, args[0]); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "job %s %s\n", args[0], done)
			return nil
		}),
	}
}

// followJob resumes a job and sees it through. One that got done while nobody
// watched is a success too.
func (a *app) followJob(ctx context.Context, action model.Action, id string) error {
	status, err := a.readStatus(ctx)
	if err != nil {
		return err
	}
	for _, job := range status.Jobs {
		if job.ID == id && job.State == model.JobDone {
			fmt.Fprintf(a.stdout, "job %s, the %s of %s, was done %s\n", id, job.Kind, job.Index, ago(job.Ended))
			return a.pipeline.CheckFailures(ctx, job.Index)
		}
	}
	return a.finishJob(ctx, model.Request{Action: action, JobID: id})
}

func (a *app) printJobs(jobs []model.JobStatus) error {
	if len(jobs) == 0 {
		fmt.Fprintln(a.stdout, "no jobs")
		return nil
	}
	t := newTable(a.stdout)
	t.row("JOB", "KIND", "GENERATION", "STATE", "ROWS", "CREATED", "NOTE")
	for _, job := range jobs {
		t.row(job.ID, string(job.Kind), job.Generation, string(job.State), present.RowsOf(job), ago(job.Created), cmp.Or(whyWaiting(job), job.Outcome, job.Cause))
	}
	return t.Flush()
}
