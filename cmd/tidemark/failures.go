package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

func (a *app) failuresCommand() *cobra.Command {
	var asJSON bool
	list := &cobra.Command{
		Use:   "list [INDEX]",
		Short: "List the documents that could not be written, with the reason",
		Example: `  tidemark failures list
  tidemark failures list products --json | jq -r '.failures[].id'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeIndex,
		RunE:              a.withPipeline(func(ctx context.Context, args []string) error { return a.listFailures(ctx, args, asJSON) }),
	}
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	retry := &cobra.Command{
		Use:               "retry [INDEX]",
		Short:             "Read and write the failed documents again, and resume a paused index",
		Example:           "  tidemark failures retry",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeIndex,
		RunE:              a.withPipeline(a.retryFailures),
	}
	command := &cobra.Command{
		Use:     "failures",
		Short:   "List or retry the documents that could not be written",
		Example: "  tidemark failures list\n  tidemark failures retry",
		Args:    cobra.NoArgs,
		RunE:    needsSubcommand,
	}
	command.AddCommand(list, retry)
	return command
}

// listFailures prints as it reads, since there may be very many.
func (a *app) listFailures(ctx context.Context, args []string, asJSON bool) error {
	indexes, err := a.chosenIndexes(args)
	if err != nil {
		return err
	}
	if err := a.pipeline.Reach(ctx, tidemark.Elasticsearch); err != nil {
		return err
	}
	out, count := bufio.NewWriter(a.stdout), 0
	if asJSON {
		fmt.Fprint(out, `{"failures": [`)
	}
	err = a.pipeline.Node().Failures(ctx, func(alias string, f model.Failure) error {
		if len(args) > 0 && !slices.Contains(indexes, alias) {
			return nil
		}
		count++
		if !asJSON {
			fmt.Fprintf(out, "%s  %s  %s  %s\n", f.Time.UTC().Format(time.RFC3339), f.Index, printable(f.ID), printable(f.Reason))
			return nil
		}
		entry, err := json.Marshal(present.Listed(alias, f))
		if count > 1 {
			fmt.Fprint(out, ",")
		}
		fmt.Fprintf(out, "\n  %s", entry)
		return err
	})
	switch {
	case err != nil:
	case asJSON:
		fmt.Fprint(out, "\n]}\n")
	case count == 0:
		fmt.Fprintln(out, "no failed documents")
	}
	return errors.Join(err, out.Flush())
}

func (a *app) retryFailures(ctx context.Context, args []string) error {
	indexes, err := a.chosenIndexes(args)
	if err != nil {
		return err
	}
	status, err := a.readStatus(ctx)
	if err != nil {
		return err
	}
	indexes = slices.DeleteFunc(indexes, func(index string) bool {
		return !slices.ContainsFunc(status.Indexes[index].Generations, func(g pipeline.GenerationStatus) bool { return g.Failures > 0 || g.Problem != "" })
	})
	if len(indexes) == 0 {
		fmt.Fprintln(a.stdout, "no failed documents")
	}
	var remaining []error
	for _, index := range indexes {
		err := a.finishJob(ctx, model.Request{Action: model.AskJob, Kind: model.JobRetry, Alias: index})
		if exitStatus(err) == exitIncomplete {
			remaining = append(remaining, fmt.Errorf("%s: %w", index, err))
		} else if err != nil {
			return err
		}
	}
	return errors.Join(remaining...)
}
