package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
)

func (a *app) checkCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "check",
		Short: "Test the configuration, privileges, server settings and indexes",
		Long: `Test the configuration, privileges, server settings and indexes, and report
every finding with its fix. Nothing is changed. The exit status is 2 if there
is an error, and 1 if a fault kept a check from running; warnings alone give 0.`,
		Example: `  tidemark check
  tidemark check --json | jq '.findings[] | select(.severity != "ok")'`,
		Args: cobra.NoArgs,
		RunE: a.withFile(func(ctx context.Context, _ []string) error {
			findings := a.pipeline.Check(ctx)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err := a.printFindings(findings, asJSON); err != nil {
				return err
			}
			count := map[model.Severity]int{}
			for _, f := range findings {
				count[f.Severity]++
			}
			summary := fmt.Sprintf("errors: %d, warnings: %d, unchecked: %d", count[model.Problem], count[model.Warning], count[model.Unchecked])
			if count[model.Problem] > 0 {
				return misuse("not ready to run; %s", summary)
			}
			if slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Retry }) {
				return fmt.Errorf("the check could not finish; %s", summary)
			}
			if !asJSON {
				fmt.Fprintln(a.stdout, "\nready to run; "+summary)
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (a *app) printFindings(findings []model.Finding, asJSON bool) error {
	if asJSON {
		return present.JSON(a.stdout, struct {
			Findings []model.Finding `json:"findings"`
		}{findings})
	}
	t := newTable(a.stdout)
	for _, f := range findings {
		t.row(string(f.Severity), f.Subject+": "+f.Seen)
		if f.Fix != "" {
			t.row("", "fix: "+f.Fix)
		}
	}
	return t.Flush()
}
