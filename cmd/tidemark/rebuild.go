package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/model"
)

func (a *app) rebuildCommand() *cobra.Command {
	request := model.Request{Action: model.AskJob, Kind: model.JobRebuild}
	var yes bool
	command := &cobra.Command{
		Use:   "rebuild INDEX...",
		Short: "Build a new generation beside the live one, and swap the alias",
		Long: `Fill a new generation from the configuration's current definition while the
old one serves, then swap the alias in one step. The swap is refused if the new
generation has more failures or far fewer documents.

With --adopt, first show how the other tool's documents differ from Tidemark's.`,
		Example: `  tidemark rebuild products
  tidemark rebuild products --force          # swap although it has far fewer documents
  tidemark rebuild products brands --adopt   # take the names from another tool's indexes`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 1 {
				return nil
			}
			return oneArgument("the index")(command, args)
		},
		ValidArgsFunction: a.completeIndex,
		RunE:              a.withPipeline(func(ctx context.Context, args []string) error { return a.rebuild(ctx, args, request, yes) }),
	}
	command.Flags().BoolVar(&request.Force, "force", false, "swap even with more failures or far fewer documents")
	command.Flags().BoolVar(&request.Adopt, "adopt", false, "take over the name from another tool; an index of that very name is deleted at the swap")
	command.Flags().BoolVar(&yes, "yes", false, "with --adopt, do not ask before an index is deleted")
	return command
}

func (a *app) rebuild(ctx context.Context, names []string, request model.Request, yes bool) error {
	indexes, err := a.chosenIndexes(names)
	if err != nil {
		return err
	}
	requests := forEachIndex(indexes, request)
	for i, index := range indexes {
		definition, err := a.pipeline.Node().Definition(index)
		if err != nil {
			return err
		}
		requests[i].Definition = &definition
	}
	if request.Adopt {
		if err := a.reviewAdoptions(ctx, requests, yes); err != nil {
			return err
		}
	}
	return a.finishJobs(ctx, requests)
}

// reviewAdoptions shows what each adoption replaces, before the first begins. It names in each
// request the index that is to be deleted, so that the answer covers no index that takes the name later.
func (a *app) reviewAdoptions(ctx context.Context, requests []model.Request, yes bool) error {
	if err := a.pipeline.Reach(ctx, tidemark.Elasticsearch, tidemark.MySQL, tidemark.Kafka); err != nil {
		return err
	}
	var deleted []string
	for i, request := range requests {
		foreign, err := a.pipeline.Node().Foreign(ctx, request.Alias)
		if err != nil {
			return err
		}
		for _, index := range foreign {
			other := index.Name
			report, err := a.compareAgainst(ctx, request.Alias, other)
			if mistake, ok := errors.AsType[*model.ConfigError](err); ok && mistake.Key == model.AgainstKey {
				fmt.Fprintf(a.stdout, "%s cannot be compared: %s\n", other, mistake.Problem)
			} else if err != nil {
				return err
			} else if err := a.printReport(request.Alias, verifiedIndex{Report: report, Against: other}); err != nil {
				return err
			}
			if other == request.Alias {
				requests[i].DeletesIndex = index.Identity
				deleted = append(deleted, other)
				fmt.Fprintln(a.stdout, "to delete at the swap: index "+other)
			}
		}
	}
	if len(deleted) == 0 {
		return nil
	}
	return a.confirm(ctx, "Adopt, and delete "+strings.Join(deleted, ", ")+"?", yes)
}
