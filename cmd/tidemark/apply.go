package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/model"
)

func (a *app) applyCommand() *cobra.Command {
	var options tidemark.ApplyOptions
	command := &cobra.Command{
		Use:   "apply",
		Short: "Make the cluster match the configuration",
		Long: `Do what plan shows, and return when every index that it changed is searchable.
A running leader does the work, even if its own configuration is older; with none,
this command leads. If it is interrupted, run it again.`,
		Example: `  tidemark apply
  tidemark apply --prune    # also delete the indexes that the file no longer lists
  tidemark apply --new-source   # follow the file's database in place of the last one`,
		Args: cobra.NoArgs,
		RunE: a.withFile(func(ctx context.Context, _ []string) error {
			plans, err := a.pipeline.Plan(ctx)
			if err != nil {
				return err
			}
			a.printPlans(plans)
			p := a.newProgress()
			defer p.clear()
			options.Progress = p.showJob
			options.Done = func(plan model.IndexPlan) {
				p.clear()
				if plan.Action == model.PlanUnlisted {
					fmt.Fprintf(a.stdout, "%s: dropped\n", plan.Index)
				} else {
					fmt.Fprintf(a.stdout, "%s: applied\n", plan.Index)
				}
			}
			err = a.pipeline.Apply(ctx, plans, options)
			if ctx.Err() != nil && errors.Is(err, context.Canceled) {
				return errors.New("interrupted; what had begun is saved, and `tidemark apply` goes on from there")
			}
			return err
		}),
	}
	command.Flags().BoolVar(&options.Prune, "prune", false, "delete the indexes, and the documents of the servers and tables, that the configuration no longer lists")
	command.Flags().BoolVar(&options.NewSource, "new-source", false, "follow another database from now on, and delete the documents that it lacks")
	command.Flags().BoolVar(&options.Force, "force", false, "let a rebuild swap even with more failures or far fewer documents")
	return command
}
