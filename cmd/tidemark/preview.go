package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/internal/model"
)

func (a *app) previewCommand() *cobra.Command {
	var explain bool
	command := &cobra.Command{
		Use:   "preview INDEX ID",
		Short: "Print the document that would be written",
		Long:  "Build one document from MySQL by the configured definition, and print it. Nothing is written.",
		Example: `  tidemark preview products 42
  tidemark preview products 42 --explain    # also the tables' paths, the mapping and the SQL`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("preview takes two arguments, the index and a document's ID, and got %d", len(args))
			}
			return nil
		},
		ValidArgsFunction: a.completeIndex,
		RunE:              a.withPipeline(func(ctx context.Context, args []string) error { return a.preview(ctx, args[0], args[1], explain) }),
	}
	command.Flags().BoolVar(&explain, "explain", false, "also print the tables' paths, the mapping and the SQL")
	return command
}

func (a *app) preview(ctx context.Context, index, id string, explain bool) error {
	if _, err := a.pipeline.Node().Definition(index); err != nil {
		return err
	}
	if err := a.pipeline.Reach(ctx, tidemark.MySQL); err != nil {
		return err
	}
	preview, err := a.pipeline.Preview(ctx, index, id, explain)
	if err != nil {
		return err
	}
	if preview.Body != nil {
		if err := a.printIndented(preview.Body); err != nil {
			return err
		}
	}
	if explain {
		fmt.Fprintln(a.stdout, "\n-- Tables")
		for _, table := range preview.Tables {
			fmt.Fprintln(a.stdout, table)
		}
		for _, notice := range preview.Notices {
			if notice.Severity == model.Warning {
				fmt.Fprintln(a.stdout, "warning:", notice)
			}
		}
		fmt.Fprintln(a.stdout, "\n-- Mapping")
		if err := a.printIndented(preview.Mapping); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout, "\n-- SQL; an include's FALSE stands for its parents' keys")
		for _, query := range preview.Queries {
			fmt.Fprintln(a.stdout, query+";")
		}
	}
	switch {
	case preview.Failure != "":
		return fmt.Errorf("document %q cannot be built: %s", id, preview.Failure)
	case preview.Expired:
		return fmt.Errorf("document %q has expired, so %s would not hold it", id, index)
	case preview.Body == nil:
		return fmt.Errorf("%s would have no document %q: no row has that key, or `where` leaves it out", index, id)
	}
	return nil
}

// printIndented keeps the order of keys and every digit.
func (a *app) printIndented(text []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, text, "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.stdout, &indented)
	return err
}
