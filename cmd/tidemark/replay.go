package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/pipeline/config"
)

func (a *app) replayCommand() *cobra.Command {
	var from, to, zoneName string
	var dryRun bool
	command := &cobra.Command{
		Use:   "replay INDEX --from TIME [--to TIME]",
		Short: "Sync again everything that changed in a range of time",
		Long: `Write today's state of every document that changed in a range of time, going
by both updated_at and the binlog.

A TIME is RFC 3339, "2026-06-24 10:00", a date, or an age such as 2h or 7d.
A date after --to means the end of that day. A time without a zone is in
--time-zone, else mysql.time_zone, else this machine's zone.`,
		Example: `  tidemark replay products --from 2h
  tidemark replay products --from "2026-06-24 10:00" --to "2026-06-24 11:30"
  tidemark replay products --from 2026-06-24T02:00:00Z --dry-run`,
		Args:              oneArgument("the index"),
		ValidArgsFunction: a.completeIndex,
		RunE: a.withPipeline(func(ctx context.Context, args []string) error {
			indexes, err := a.chosenIndexes(args)
			if err != nil {
				return err
			}
			zone, origin, err := a.replayZone(zoneName)
			if err != nil {
				return err
			}
			span, err := parseSpan(from, to, time.Now().In(zone))
			if err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "range: %s to %s (%s), in %s\n", span.From.In(zone).Format(time.RFC3339),
				span.To.In(zone).Format(time.RFC3339), span.To.Sub(span.From).Round(time.Second), origin)
			if dryRun {
				return a.countReplay(ctx, indexes, span)
			}
			return a.finishJobs(ctx, forEachIndex(indexes, model.Request{Action: model.AskJob, Kind: model.JobReplay, Span: &span}))
		}),
	}
	flags := command.Flags()
	flags.StringVar(&from, "from", "", "the `TIME` at which the range starts")
	flags.StringVar(&to, "to", "now", "the `TIME` at which the range ends")
	flags.StringVar(&zoneName, "time-zone", "", "the `ZONE` of times that name none, such as UTC or +08:00")
	flags.BoolVar(&dryRun, "dry-run", false, "count the documents and write nothing")
	return command
}

// replayZone returns the zone of times that name none, and where it comes from.
func (a *app) replayZone(name string) (*time.Location, string, error) {
	if name != "" {
		zone, ok := config.ParseZone(name)
		if !ok {
			return nil, "", misuse("--time-zone %q is not a time zone; give a name such as Asia/Shanghai, or an offset such as +08:00", name)
		}
		return zone, fmt.Sprintf("the zone %s (--time-zone)", zone), nil
	}
	if zone := a.config.MySQL.TimeZone; zone != nil {
		return zone, fmt.Sprintf("the zone %s (mysql.time_zone)", zone), nil
	}
	abbreviation, _ := time.Now().Zone()
	return time.Local, fmt.Sprintf("the zone %s (this machine's)", cmp.Or(abbreviation, "Local")), nil
}

func (a *app) countReplay(ctx context.Context, indexes []string, span model.Span) error {
	if err := a.pipeline.Reach(ctx, tidemark.Elasticsearch, tidemark.MySQL); err != nil {
		return err
	}
	for _, index := range indexes {
		count, err := a.pipeline.Node().CountReplay(ctx, index, span)
		if err != nil {
			return err
		}
		heading := "dry run"
		if len(indexes) > 1 {
			heading += " of " + index
		}
		fmt.Fprintf(a.stdout, "%s: %s by updated_at and %s by the binlog; one that changed twice counts twice\n",
			heading, plural.Of(count.FromTable, "document"), present.Grouped(count.FromLog))
		if count.Reconcile != "" {
			fmt.Fprintf(a.stdout, "the replay would reconcile the whole index instead, because %s\n", count.Reconcile)
		}
	}
	return nil
}
