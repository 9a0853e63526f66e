package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/pipeline"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status [INDEX]",
		Short: "Show what is wrong, and the leader, position, lag, indexes and jobs",
		Long:  "Show the pipeline's stored state. It works from any host, with no process running.\nThe many indexes of a for_each share a row, unless you name their pattern.\nA named index also shows what each table's changes have cost.",
		Example: `  tidemark status
  tidemark status --json | jq .lag_seconds`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeIndex,
		RunE: a.withFile(func(ctx context.Context, args []string) error {
			status, err := a.readStatusAndEntries(ctx)
			if err != nil && asJSON && ctx.Err() == nil {
				return errors.Join(present.WithNextStep(err), present.JSON(a.stdout, map[string][]cause.Cause{"causes": {cause.Unreadable(err, time.Time{})}}))
			} else if err != nil {
				return present.WithNextStep(err)
			}
			if len(args) > 0 {
				if status, err = narrowStatus(status, args[0]); err != nil {
					return err
				}
			}
			if asJSON {
				return present.JSON(a.stdout, status)
			}
			return a.printStatus(status, len(args) == 0)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// readStatusAndEntries also says if the select of a for_each now has other rows.
func (a *app) readStatusAndEntries(ctx context.Context) (pipeline.Status, error) {
	status, err := a.readStatus(ctx)
	if err != nil || !a.config.Selects() {
		return status, err
	}
	a.pipeline.CheckEntries(ctx)
	return a.readStatus(ctx)
}

const endedJobsShown, openJobsShown = 3, 10

func (a *app) printStatus(status pipeline.Status, fold bool) error {
	if fold {
		status.Causes = present.FoldCauses(status)
	}
	t := newTable(a.stdout)
	t.row("Pipeline", status.Name)
	t.row("Health", present.HeadlineOf(status).Text)
	t.row("Leader", describeLeader(status.Leader))
	if c := status.Checkpoint; c.File != "" {
		t.row("Position", fmt.Sprintf("%s:%d", c.File, c.Offset))
	}
	if through := status.Checkpoint.PolledThrough; !through.IsZero() {
		t.row("Polled through", through.Format(time.RFC3339))
	}
	if gtids := status.Checkpoint.GTIDSet; gtids != "" {
		t.row("GTIDs", strings.ReplaceAll(gtids, "\n", ""))
	}
	if status.LagSeconds > 0 || status.Leader != nil {
		t.row("Lag", fmt.Sprintf("%.1fs", status.LagSeconds))
	}
	if status.Stalled != "" {
		t.row("STALLED", status.Stalled)
	}
	if a.config.Kafka != nil {
		t.row("Kafka backlog", plural.Of(status.KafkaBacklog, "event"))
	}
	t.row("Failures", present.Grouped(int64(status.Failures)))
	t.row()
	for _, c := range status.Causes {
		t.cause(c)
	}
	if len(status.Servers) > 0 {
		t.row("SERVER", "POSITION", "LAG", "NOTE")
		for _, name := range slices.Sorted(maps.Keys(status.Servers)) {
			server := status.Servers[name]
			t.row(name, present.Position(server.Checkpoint), fmt.Sprintf("%.1fs", server.LagSeconds), present.ServerNote(server))
		}
		t.row()
	}
	t.indexes(status, fold)
	if !fold {
		t.work(status)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	var jobs []model.JobStatus
	for i, job := range status.Jobs {
		if present.IsOpen(job) || i >= len(status.Jobs)-endedJobsShown {
			jobs = append(jobs, job)
		}
	}
	more := len(jobs) - openJobsShown - endedJobsShown
	if !fold || more <= 0 {
		return a.printJobs(jobs)
	}
	if err := a.printJobs(jobs[:len(jobs)-more]); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.stdout, "and %d more; `tidemark jobs list` shows all\n", more)
	return err
}

func (t table) cause(c cause.Cause) {
	heading := strings.ToUpper(string(c.Severity)) + ": " + c.Summary + " [" + string(c.Code) + "]"
	if c.Index != "" {
		heading += ", index " + c.Index
	}
	if !c.Since.IsZero() {
		heading += fmt.Sprintf(", since %s (%s)", c.Since.Format(time.RFC3339), ago(c.Since))
	}
	t.row(heading)
	t.row("  " + strings.ReplaceAll(c.Detail, "\n", "; "))
	t.row("  Next: " + c.Next)
	t.row()
}

func describeVerified(index pipeline.IndexStatus, g pipeline.GenerationStatus) string {
	switch {
	case g.State != model.Live:
		return "-"
	case index.VerifiedAt.IsZero():
		return "not yet"
	}
	return ago(index.VerifiedAt)
}

func describeLeader(leader *pipeline.LeaderStatus) string {
	switch {
	case leader == nil:
		return "none"
	case !leader.Alive:
		return fmt.Sprintf("none; %s was last seen %s", leader.ID, ago(leader.RenewedAt))
	}
	return fmt.Sprintf("%s, epoch %d", leader.ID, leader.Epoch)
}
