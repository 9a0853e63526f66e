package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

var errNotApplied = errors.New("the cluster differs from the configuration")

func (a *app) planCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what apply would do, and why",
		Long: `Compare each index with the configuration, and say whether it is to be created,
changed in place or rebuilt, or is no longer listed, and how many documents it would
lose. Nothing is changed. The exit status is 0 if there is nothing to do, 3 if there
is, and 2 for a mistake in the file or for another database than the pipeline's.`,
		Example: `  tidemark plan
  tidemark plan --json | jq '.indexes[] | select(.action == "rebuild")'`,
		Args: cobra.NoArgs,
		RunE: a.withFile(func(ctx context.Context, _ []string) error {
			plans, err := a.pipeline.Plan(ctx)
			if err != nil {
				return err
			}
			if !asJSON {
				a.printPlans(plans)
			} else if err := present.JSON(a.stdout, map[string][]model.IndexPlan{"indexes": plans}); err != nil {
				return err
			}
			switch {
			case requires(plans, model.NewSourceFlag):
				return misuse("%s; correct the URL, or to follow this database from now on, stop the pipeline and run `tidemark apply --new-source`", plans[0].Reasons[0])
			case hasAction(plans, model.PlanUnlisted), requires(plans, model.PruneFlag):
				return fmt.Errorf("%w; `tidemark apply --prune` makes it match", errNotApplied)
			case hasAction(plans, model.PlanCreate, model.PlanUpdate, model.PlanRebuild, model.PlanReconcile, model.PlanFinish):
				return fmt.Errorf("%w; `tidemark apply` makes it match", errNotApplied)
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func hasAction(plans []model.IndexPlan, actions ...model.PlanAction) bool {
	return slices.ContainsFunc(plans, func(plan model.IndexPlan) bool { return slices.Contains(actions, plan.Action) })
}

func requires(plans []model.IndexPlan, flag string) bool {
	return slices.ContainsFunc(plans, func(plan model.IndexPlan) bool { return plan.Requires == flag })
}

func (a *app) printPlans(plans []model.IndexPlan) {
	for _, plan := range plans {
		fmt.Fprintf(a.stdout, "%s: %s\n", plan.Index, describePlan(plan))
		for _, reason := range plan.Reasons {
			fmt.Fprintf(a.stdout, "  %s\n", printable(reason))
		}
		for _, change := range plan.Changes {
			a.printChange(change)
		}
		if texts := plan.Texts; texts != nil && texts.Exact {
			fmt.Fprintf(a.stdout, "  texts to send to the model: %s\n", present.Grouped(texts.Count))
		} else if texts != nil {
			fmt.Fprintf(a.stdout, "  texts to send to the model: about %s, by a sample of the rows\n", present.Grouped(texts.Count))
		}
		for _, saving := range plan.Savings {
			fmt.Fprintf(a.stdout, "  `tidemark rebuild %s` would save this: %s\n", plan.Index, printable(saving))
		}
		if plan.Deletes > 0 {
			fmt.Fprintf(a.stdout, "  %s deletes %s of its %s\n", cmp.Or(plan.Requires, "this"), present.Grouped(plan.Deletes), plural.Of(plan.Documents, "document"))
		}
	}
}

func describePlan(plan model.IndexPlan) string {
	switch plan.Action {
	case model.PlanNothing:
		return "up to date"
	case model.PlanUpdate:
		return "change in place"
	case model.PlanUnlisted:
		return "no longer listed; --prune deletes " + cmp.Or(strings.Join(plan.Generations, ", "), "its record")
	}
	return fmt.Sprintf("%s, about %s to load", plan.Action, plural.Of(plan.Rows, "row"))
}

// printChange shows a text of several lines, such as a statement, by the lines that only one side has.
func (a *app) printChange(change model.KeyChange) {
	var from, to string
	if json.Unmarshal([]byte(change.From), &from) == nil && json.Unmarshal([]byte(change.To), &to) == nil && strings.Contains(from+to, "\n") {
		before, after := strings.Split(from, "\n"), strings.Split(to, "\n")
		if lines := slices.Concat(linesOnlyIn(before, after, "- "), linesOnlyIn(after, before, "+ ")); len(lines) > 0 {
			fmt.Fprintf(a.stdout, "  %s:\n    %s\n", printable(change.Key), strings.Join(lines, "\n    "))
			return
		}
	}
	fmt.Fprintf(a.stdout, "  %s: %s -> %s\n", printable(change.Key), printable(cmp.Or(change.From, "(not set)")), printable(cmp.Or(change.To, "(not set)")))
}

func linesOnlyIn(lines, others []string, sign string) []string {
	only := lists.Filter(lines, func(line string) bool { return line != "" && !slices.Contains(others, line) })
	return lists.Map(only, func(line string) string { return sign + printable(strings.ReplaceAll(line, "\t", " ")) })
}
