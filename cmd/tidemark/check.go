package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/config"
)

func (a *app) checkCommand() *cobra.Command {
	var asJSON bool
	var only string
	command := &cobra.Command{
		Use:   "check",
		Short: "Test the configuration, privileges, server settings and indexes",
		Long: `Test the configuration, privileges, server settings and indexes, build a sample
of documents, and report every finding with its fix. Nothing is changed. The exit
status is 2 if there is an error, and 1 if a fault kept a check from running;
warnings alone give 0.

--only definitions needs just a MySQL with the schema, and SELECT on it.`,
		Example: `  tidemark check
  tidemark check --only definitions    # in CI, after the migrations
  tidemark check --json | jq '.findings[] | select(.severity != "ok")'`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case only == "definitions":
				return a.checkDefinitions(command.Context(), asJSON)
			case command.Flags().Changed("only"):
				return fmt.Errorf("--only takes definitions, and got %q", only)
			}
			return a.withFile(func(ctx context.Context, _ []string) error {
				return a.judgeFindings(ctx, a.pipeline.Check(ctx), asJSON, "ready to run", "not ready to run")
			})(command, args)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().StringVar(&only, "only", "", "with `definitions`, check just the indexes' definitions against MySQL's schema")
	return command
}

func (a *app) checkDefinitions(ctx context.Context, asJSON bool) (err error) {
	a.began = true
	if a.config, err = config.LoadDefinitions(a.configPath); err != nil {
		return err
	}
	a.openLog()
	findings, err := tidemark.CheckDefinitions(ctx, a.config, a.log)
	if err != nil {
		return err
	}
	return a.judgeFindings(ctx, findings, asJSON, "the definitions fit the schema", "the definitions did not pass")
}

// judgeFindings prints them, and ends with one of the two verdicts unless a check could not run.
func (a *app) judgeFindings(ctx context.Context, findings []model.Finding, asJSON bool, passed, failed string) error {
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
		return misuse("%s; %s", failed, summary)
	}
	if slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Retry }) {
		return fmt.Errorf("the check could not finish; %s", summary)
	}
	if !asJSON {
		fmt.Fprintln(a.stdout, "\n"+passed+"; "+summary)
	}
	return nil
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
