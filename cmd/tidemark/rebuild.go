package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/pipeline"
)

func (a *app) rebuildCommand() *cobra.Command {
	request := pipeline.Request{Action: pipeline.AskJob, Kind: pipeline.JobRebuild}
	command := &cobra.Command{
		Use:   "rebuild INDEX",
		Short: "Build a new generation beside the live one, and swap the alias",
		Long: `Fill a new generation from the configuration's current definition while the
old one serves, then swap the alias in one step. The swap is refused if the new
generation has more failures or far fewer documents.`,
		Example: `  tidemark rebuild products
  tidemark rebuild products --force    # swap although it has far fewer documents
  tidemark rebuild products --adopt    # take the name from another tool's index`,
		Args:              oneArgument("the index"),
		ValidArgsFunction: a.completeIndex,
		RunE: a.withPipeline(func(ctx context.Context, args []string) error {
			definition, err := a.pipeline.Node().Definition(args[0])
			if err != nil {
				return err
			}
			request.Alias, request.Definition = args[0], &definition
			return a.finishJob(ctx, request)
		}),
	}
	command.Flags().BoolVar(&request.Force, "force", false, "swap even with more failures or far fewer documents")
	command.Flags().BoolVar(&request.Adopt, "adopt", false, "take over the name from another tool; an index of that very name is deleted at the swap")
	return command
}
