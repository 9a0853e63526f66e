package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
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
		Args:              indexAndID,
		ValidArgsFunction: a.completeIndex,
		RunE:              a.withFile(func(ctx context.Context, args []string) error { return a.previewEach(ctx, args[0], args[1], explain) }),
	}
	command.Flags().BoolVar(&explain, "explain", false, "also print the tables' paths, the mapping and the SQL")
	return command
}

// previewEach fails for a pattern only if none of its indexes has the document, since each may hold other rows.
func (a *app) previewEach(ctx context.Context, name, id string, explain bool) (err error) {
	if a.pipeline, err = a.pipeline.Selected(ctx); err != nil {
		return err
	}
	indexes, err := a.chosenIndexes([]string{name})
	if err != nil {
		return err
	}
	if err := a.pipeline.Reach(ctx, tidemark.MySQL); err != nil {
		return err
	}
	if indexes[0] == name {
		return a.preview(ctx, name, id, explain)
	}
	found := false
	for _, index := range indexes {
		fmt.Fprintf(a.stdout, "-- %s\n", index)
		switch err := a.preview(ctx, index, id, explain); {
		case errors.Is(err, errNoDocument):
			fmt.Fprintln(a.stdout, "no document")
		case err != nil:
			return err
		default:
			found = true
		}
	}
	if !found {
		return fmt.Errorf("no index of %s would have a document %q; preview it in one of them to see why", name, id)
	}
	return nil
}

var errNoDocument = errors.New("no document")

func (a *app) preview(ctx context.Context, index, id string, explain bool) error {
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
		var why strings.Builder
		printExplanation(&why, present.WhyAbsent(preview.Absence, index))
		return fmt.Errorf("%s would have %w %q\n%s", index, errNoDocument, id, strings.TrimSpace(why.String()))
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

func indexAndID(command *cobra.Command, args []string) error {
	if len(args) != 2 {
		return fmt.Errorf("%s takes two arguments, the index and a document's ID, and got %d", command.Name(), len(args))
	}
	return nil
}

func printExplanation(w io.Writer, e present.Explanation) {
	if e.Why != "" {
		fmt.Fprintln(w, printable(e.Why))
	}
	for _, detail := range e.Details {
		fmt.Fprintf(w, "%s\n    %s\n", printable(detail.Text), printable(detail.Quote))
	}
	if e.Next != "" {
		fmt.Fprintln(w, "Next:", printable(e.Next))
	}
}
