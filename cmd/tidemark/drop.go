package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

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
			indexes, err := a.droppedIndexes(ctx, args[0])
			for i := 0; err == nil && i < len(indexes); i++ {
				err = a.drop(ctx, indexes[i], yes)
			}
			return err
		}),
	}
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return command
}

// droppedIndexes returns the indexes that were made from a pattern and are no longer listed, or else the name itself.
func (a *app) droppedIndexes(ctx context.Context, name string) (indexes []string, _ error) {
	if !strings.Contains(name, "{") {
		return []string{name}, nil
	}
	status, err := a.readStatus(ctx)
	for _, alias := range slices.Sorted(maps.Keys(status.Indexes)) {
		if index := status.Indexes[alias]; index.Unlisted && (index.Pattern == name || alias == name) {
			indexes = append(indexes, alias)
		}
	}
	if err == nil && indexes == nil {
		err = misuse("no index of %s has left the configuration; `tidemark plan` shows those that can be dropped", name)
	}
	return indexes, err
}

func (a *app) drop(ctx context.Context, index string, yes bool) error {
	err := a.pipeline.Drop(ctx, index, func(generations []string) error {
		for _, generation := range generations {
			fmt.Fprintln(a.stdout, "to delete: index "+generation)
		}
		return a.confirm(ctx, "Drop "+index+"?", yes)
	})
	if err == nil {
		fmt.Fprintf(a.stdout, "%s: dropped\n", index)
	}
	return err
}
