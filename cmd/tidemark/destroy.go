package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
)

func (a *app) destroyCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:   "destroy",
		Short: "Delete all that the pipeline created",
		Long: `Delete the pipeline's generations and state index, and its Kafka topic and group if
it created the topic. It is refused while a process leads or a sink runs.`,
		Example: `  tidemark destroy
  tidemark -c review-42.yaml destroy --yes`,
		Args: cobra.NoArgs,
		RunE: a.withPipeline(func(ctx context.Context, _ []string) error {
			result := "destroyed"
			err := a.pipeline.Destroy(ctx, func(removal tidemark.Removal) error {
				for _, what := range removal.Deleted {
					fmt.Fprintln(a.stdout, "to delete: "+what)
				}
				for _, what := range removal.Kept {
					fmt.Fprintln(a.stdout, "to keep: "+what)
				}
				if len(removal.Deleted) == 0 {
					result = "nothing to delete"
					return nil
				}
				return a.confirm(ctx, "Destroy pipeline "+a.config.Name+"?", yes)
			})
			if err == nil {
				fmt.Fprintf(a.stdout, "pipeline %s: %s\n", a.config.Name, result)
			}
			return err
		}),
	}
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return command
}
