package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func (a *app) dropCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "drop INDEX",
		Short: "Delete an index that the configuration no longer lists",
		Long: `Delete the generations of an index, with their aliases and failures. It is refused
while this configuration or the running leader's still lists the index.`,
		Example: `  tidemark drop old_products
  tidemark drop old_products --yes`,
		Args: oneArgument("the index"),
		RunE: a.withPipeline(func(ctx context.Context, args []string) error {
			err := a.pipeline.Drop(ctx, args[0], func(generations []string) error {
				for _, index := range generations {
					fmt.Fprintln(a.stdout, "to delete: index "+index)
				}
				return a.confirm(ctx, "Drop "+args[0]+"?", yes)
			})
			if err == nil {
				fmt.Fprintf(a.stdout, "%s: dropped\n", args[0])
			}
			return err
		}),
	}
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return command
}
