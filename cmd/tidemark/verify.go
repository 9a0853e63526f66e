package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidemark/tidemark"
	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
)

// verification is the output of `verify --json`.
type verification struct {
	Indexes map[string]verifiedIndex `json:"indexes"`
}

type verifiedIndex struct {
	model.Report
	// Repaired says that the differences were found and then all fixed.
	Repaired bool `json:"repaired"`
	// Against is the other index of the comparison, if it was not the live generation.
	Against string `json:"against,omitempty"`
}

func (a *app) verifyCommand() *cobra.Command {
	var repair, force, asJSON bool
	var against string
	command := &cobra.Command{
		Use:   "verify [INDEX]",
		Short: "List missing, stale and orphaned documents",
		Long: `Compare the content of every document with MySQL, in both directions, and
exit with status 3 if any differ. While a leader runs, changes on their way are
not counted.

With --against, compare what the configuration would write with any index, such as
another tool's, and count the differences by field. That needs no generation.`,
		Example: `  tidemark verify
  tidemark verify products --repair
  tidemark verify products --against products_old
  tidemark verify --json | jq .indexes.products.stale`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeIndex,
	}
	command.RunE = a.withPipeline(func(ctx context.Context, args []string) error {
		indexes, err := a.chosenIndexes(args)
		switch {
		case err != nil:
			return err
		case force && !repair:
			return misuse("--force lets a repair remove any number of documents, so it needs --repair")
		case !command.Flags().Changed("against"):
			return a.verify(ctx, indexes, repair, force, asJSON)
		case repair:
			return misuse("--against only compares, so it does not go with --repair")
		case len(indexes) != 1:
			return misuse("name the index whose documents are to be compared: `tidemark verify INDEX --against OTHER`")
		}
		return a.verifyAgainst(ctx, indexes[0], against, asJSON)
	})
	command.Flags().StringVar(&against, "against", "", "compare with this `OTHER` index or alias")
	command.Flags().BoolVar(&repair, "repair", false, "write the wrong documents again")
	command.Flags().BoolVar(&force, "force", false, "with --repair, do not stop before a mass delete")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (a *app) verify(ctx context.Context, indexes []string, repair, force, asJSON bool) error {
	result := verification{Indexes: map[string]verifiedIndex{}}
	var remaining []error
	for _, index := range indexes {
		report, err := a.compare(ctx, index, repair, force)
		if err != nil {
			return err
		}
		left := a.leftWrong(ctx, index, report, repair)
		remaining = append(remaining, left)
		result.Indexes[index] = verifiedIndex{Report: report, Repaired: repair && report.Differences() > 0 && left == nil}
		if !asJSON {
			if err := a.printReport(index, result.Indexes[index]); err != nil {
				return err
			}
		}
	}
	if asJSON {
		if err := present.JSON(a.stdout, result); err != nil {
			return err
		}
	}
	return errors.Join(remaining...)
}

func (a *app) verifyAgainst(ctx context.Context, index, other string, asJSON bool) error {
	if err := a.pipeline.Reach(ctx, tidemark.Elasticsearch, tidemark.MySQL); err != nil {
		return err
	}
	report, err := a.compareAgainst(ctx, index, other)
	if err != nil {
		return err
	}
	if result := (verifiedIndex{Report: report, Against: other}); asJSON {
		err = present.JSON(a.stdout, verification{Indexes: map[string]verifiedIndex{index: result}})
	} else {
		err = a.printReport(index, result)
	}
	if err == nil && report.Differences() > 0 {
		err = fmt.Errorf("%w: %s is not what Tidemark would write for %s", errDifferences, other, index)
	}
	return err
}

func (a *app) compareAgainst(ctx context.Context, index, other string) (model.Report, error) {
	p := a.newProgress()
	defer p.clear()
	return a.pipeline.Node().VerifyAgainst(ctx, index, other, p.showJob)
}

// leftWrong returns an error unless the index is right after the comparison.
func (a *app) leftWrong(ctx context.Context, index string, report model.Report, repair bool) error {
	switch {
	case repair:
		if err := a.pipeline.CheckFailures(ctx, index); err != nil || report.Unrepairable == 0 {
			return err
		}
		return fmt.Errorf("%w: writing them again did not fix %s of %s; the samples say why", errDifferences, plural.Of(report.Unrepairable, "document"), index)
	case report.Differences() == 0:
		return nil
	case report.Differences() == report.Unrepairable:
		return fmt.Errorf("%w, and a repair of %s would not fix that; the samples say why", errDifferences, index)
	}
	return fmt.Errorf("%w; fix it with `tidemark verify %s --repair`", errDifferences, index)
}

func (a *app) compare(ctx context.Context, index string, repair, force bool) (model.Report, error) {
	if repair {
		job, err := a.runJob(ctx, model.Request{Action: model.AskJob, Kind: model.JobRepair, Alias: index, Force: force})
		return job.Report, err
	}
	if err := a.pipeline.Reach(ctx, tidemark.Elasticsearch, tidemark.MySQL); err != nil {
		return model.Report{}, err
	}
	p := a.newProgress()
	defer p.clear()
	return a.pipeline.Node().Verify(ctx, index, p.showJob)
}

func (a *app) printReport(index string, report verifiedIndex) error {
	ending := ""
	if report.Repaired {
		ending = "; repaired"
	}
	if report.Against != "" {
		index += " against " + report.Against
	}
	fmt.Fprintf(a.stdout, "%s: %s checked, %s missing, %s stale, %s orphaned%s\n", index,
		present.Grouped(report.Checked), present.Grouped(report.Missing), present.Grouped(report.Stale), present.Grouped(report.Orphaned), ending)
	t := newTable(a.stdout)
	for _, sample := range report.Samples {
		t.row("", string(sample.Kind), sample.ID, strings.TrimSpace(strings.Join(sample.Fields, ", ")+" "+sample.Reason))
	}
	if more := report.Differences() - int64(len(report.Samples)); more > 0 {
		fmt.Fprintf(t, "  and %s more\n", present.Grouped(more))
	}
	if err := t.Flush(); err != nil || len(report.Fields) == 0 {
		return err
	}
	t.row("", "FIELD", "DIFFERS IN", "SAMPLE", "TIDEMARK", "THE INDEX")
	for _, field := range report.Fields {
		path, count := field.Path, present.Grouped(field.Count)
		for _, sample := range field.Samples {
			t.row("", path, count, sample.ID, cmp.Or(sample.MySQL, "(absent)"), cmp.Or(sample.Index, "(absent)"))
			path, count = "", ""
		}
	}
	return t.Flush()
}
