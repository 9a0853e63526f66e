package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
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

func (a *app) listFailures(ctx context.Context, args []string, asJSON bool) error {
	indexes, err := a.chosenIndexes(args)
	if err != nil {
		return err
	}
	if err := a.pipeline.Reach(ctx, tidemark.Elasticsearch); err != nil {
		return err
	}
	each := func(visit func(present.ListedFailure) error) error {
		return a.pipeline.Node().Failures(ctx, func(alias string, f model.Failure) error {
			if len(args) > 0 && !slices.Contains(indexes, alias) {
				return nil
			}
			return visit(present.Listed(alias, f))
		})
	}
	out, write := bufio.NewWriter(a.stdout), writeFailedDocuments
	if asJSON {
		write = writeFailuresAsJSON
	}
	return errors.Join(write(out, each), out.Flush())
}

// failureWalk visits each generation's failures.
type failureWalk func(visit func(present.ListedFailure) error) error

// writeFailedDocuments gives a document one line, or one for each reason if its generations differ.
func writeFailedDocuments(out *bufio.Writer, each failureWalk) error {
	var failures []present.ListedFailure
	err := each(func(f present.ListedFailure) error {
		failures = append(failures, f)
		return nil
	})
	for _, document := range present.FailedDocuments(failures) {
		for _, r := range document.Reasons {
			fmt.Fprintf(out, "%s  %s  %s  %s\n", r.Time.UTC().Format(time.RFC3339), strings.Join(r.Generations, ","), printable(document.ID), printable(r.Reason))
		}
	}
	if err == nil && len(failures) == 0 {
		fmt.Fprintln(out, "no failed documents")
	}
	return err
}

// writeFailuresAsJSON prints as it reads, since there may be very many.
func writeFailuresAsJSON(out *bufio.Writer, each failureWalk) error {
	fmt.Fprint(out, `{"failures": [`)
	separator := ""
	err := each(func(f present.ListedFailure) error {
		entry, err := json.Marshal(f)
		fmt.Fprintf(out, "%s\n  %s", separator, entry)
		separator = ","
		return err
	})
	if err == nil {
		fmt.Fprint(out, "\n]}\n")
	}
	return err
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
