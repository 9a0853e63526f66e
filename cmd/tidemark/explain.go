package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

const (
	explainStatusLimit = 5 * time.Second
	// valueWidth is where the table cuts a value short.
	valueWidth = 60
)

func (a *app) explainCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "explain INDEX ID",
		Short: "Compare one document with MySQL, and say why it differs or is not there",
		Long: `Show one document as MySQL and the index have it, why they differ or why there
is none, and what to do. Nothing is written. The exit status is 0 if the sides
agree, 3 if they differ or the document has failed, and 1 if one cannot be read.`,
		Example: `  tidemark explain products 42
  tidemark explain products 42 --json | jq .absence`,
		Args:              indexAndID,
		ValidArgsFunction: a.completeIndex,
		RunE:              a.withPipeline(func(ctx context.Context, args []string) error { return a.explain(ctx, args[0], args[1], asJSON) }),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, with each value whole")
	return command
}

func (a *app) explain(ctx context.Context, index, id string, asJSON bool) error {
	found, err := a.pipeline.Node().Inspect(ctx, index, id)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	var status pipeline.Status
	if !found.ByFile { // the state could not be read
		limited, cancel := context.WithTimeout(ctx, explainStatusLimit)
		defer cancel()
		if status, err = a.pipeline.Node().Status(limited); err != nil {
			return err
		}
	}
	lookUp := present.Explain(found, status, index, id)
	if asJSON {
		err = present.JSON(a.stdout, lookUp)
	} else {
		err = a.printLookUp(lookUp)
	}
	switch {
	case err != nil:
		return err
	case found.Verdict == model.Unknown:
		return errors.New("the two sides could not be compared")
	case found.Reason != "":
		return tidemark.ErrFailedDocuments
	case found.Differs():
		return errDifferences
	}
	return nil
}

func (a *app) printLookUp(l present.LookUp) error {
	fmt.Fprintln(a.stdout, l.Headline.Text)
	printExplanation(a.stdout, l.Explanation)
	if len(l.Fields) == 0 {
		return nil
	}
	fmt.Fprintln(a.stdout)
	t := newTable(a.stdout)
	t.row("", "FIELD", "MYSQL", "INDEX")
	for _, f := range l.Fields {
		mark := ""
		if f.Differs {
			mark = "≠"
		}
		t.row(mark, f.Path, shownValue(f.MySQL, l.MySQLError), shownValue(f.Index, l.IndexError))
	}
	return t.Flush()
}

func shownValue(value, sideError string) string {
	switch runes := []rune(value); {
	case sideError != "":
		return "(unknown)"
	case value == "":
		return "(none)"
	case len(runes) > valueWidth:
		return string(runes[:valueWidth]) + "…"
	}
	return value
}
