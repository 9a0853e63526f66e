package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/internal/model"
)

func (a *app) rollbackCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rollback INDEX",
		Short: "Swap the alias back to the previous generation",
		Long: `Swap the alias back to the generation that served before the last rebuild.
That one gets every change for as long as rebuild.keep_previous says.`,
		Example:           "  tidemark rollback products",
		Args:              oneArgument("the index"),
		ValidArgsFunction: a.completeIndex,
		RunE: a.withPipeline(func(ctx context.Context, args []string) error {
			indexes, err := a.chosenIndexes(args)
			if err != nil {
				return err
			}
			return a.finishJobs(ctx, forEachIndex(indexes, model.Request{Action: model.AskJob, Kind: model.JobRollback}))
		}),
	}
}
