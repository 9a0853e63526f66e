package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/pipeline"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show the leader, position, lag, indexes, jobs and failures",
		Long:  "Show the pipeline's stored state. It works from any host, with no process running.",
		Example: `  tidemark status
  tidemark status --json | jq .lag_seconds`,
		Args: cobra.NoArgs,
		RunE: a.withPipeline(func(ctx context.Context, _ []string) error {
			status, err := a.readStatus(ctx)
			if err != nil {
				return err
			}
			if asJSON {
				return present.JSON(a.stdout, status)
			}
			return a.printStatus(status)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

const endedJobsShown = 3

func (a *app) printStatus(status pipeline.Status) error {
	t := newTable(a.stdout)
	t.row("Pipeline", status.Name)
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
		t.row("Kafka backlog", present.Grouped(status.KafkaBacklog)+" events")
	}
	t.row("Failures", present.Grouped(int64(status.Failures)))
	t.row()
	if len(status.Servers) > 0 {
		t.row("SERVER", "POSITION", "LAG", "NOTE")
		for _, name := range slices.Sorted(maps.Keys(status.Servers)) {
			server := status.Servers[name]
			t.row(name, present.Position(server.Checkpoint), fmt.Sprintf("%.1fs", server.LagSeconds), present.ServerNote(server))
		}
		t.row()
	}
	t.row("INDEX", "GENERATION", "STATE", "FAILURES", "NOTE")
	for _, alias := range slices.Sorted(maps.Keys(status.Indexes)) {
		index := status.Indexes[alias]
		if len(index.Generations) == 0 {
			t.row(alias, "-", "-", "-", "not built yet; `tidemark run` builds it")
		}
		for _, g := range index.Generations {
			note := g.Problem
			if note == "" && index.RebuildDue && g.State == pipeline.Live {
				note = "a rebuild is due: " + index.RebuildReason + "; run `tidemark rebuild " + alias + "`"
			}
			t.row(alias, g.Index, string(g.State), present.Grouped(int64(g.Failures)), note)
		}
	}
	t.row()
	if err := t.Flush(); err != nil {
		return err
	}
	var jobs []pipeline.JobStatus
	for i, job := range status.Jobs {
		if present.IsOpen(job) || i >= len(status.Jobs)-endedJobsShown {
			jobs = append(jobs, job)
		}
	}
	return a.printJobs(jobs)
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
