package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/source/internal/shard"
)

const (
	// SampleLimit ends the samples of one check, and any query that is still running.
	SampleLimit = 20 * time.Second
	// An index begins no batch after sampleTime, or after its share of half of SampleLimit.
	sampleTime = 2 * time.Second

	reasonsShown, idsShown = 3, 3
	// tellingFailures is the fewest that can show a definition to be at fault, where rows are real and some may be bad.
	tellingFailures = 5
	// costlyRows is how many rows one document may have MySQL read before that is worth a warning.
	costlyRows = 10_000
)

// sample builds some documents of each plan, one query at a time. It returns the findings by alias.
// It takes at least fewest failures to make an error.
func (all *servers) sample(ctx context.Context, plans map[string]*shard.Plan, fewest int) map[string][]model.Finding {
	ctx, cancel := context.WithTimeout(ctx, SampleLimit)
	defer cancel()
	findings := map[string][]model.Finding{}
	for _, alias := range slices.Sorted(maps.Keys(plans)) {
		var sample shard.Sample
		obstacle, err := all.Busy(ctx)
		if obstacle == "" && err == nil {
			sample, err = plans[alias].Sample(ctx, time.Now().Add(min(sampleTime, SampleLimit/2/time.Duration(len(plans)))))
		}
		if err != nil && ctx.Err() != nil {
			obstacle = fmt.Sprintf("the samples of one check may take %s", SampleLimit)
		} else if err != nil {
			obstacle = err.Error()
		}
		findings[alias] = sampleFindings(alias, sample, obstacle, fewest)
	}
	return findings
}

// sampleFindings is given why the sample is not complete, or "".
func sampleFindings(alias string, sample shard.Sample, obstacle string, fewest int) []model.Finding {
	subject := "indexes." + alias
	findings := failureFindings(alias, sample, fewest)
	seen := fmt.Sprintf("a sample of %s gives %s", plural.Of(sample.Rows, "row"), plural.Of(sample.Built, "document"))
	switch {
	case obstacle != "":
		return append(findings, model.NewFinding(model.Unchecked, subject, fmt.Sprintf("the sample of documents ended after %s: %s", plural.Of(sample.Rows, "row"), obstacle),
			"run the check again, or time one document with `tidemark preview "+alias+" ID`"))
	case sample.Rows == 0:
		return []model.Finding{model.NewFinding(model.Passed, subject, "there is no row to build a sample of documents from", "")}
	case sample.Built == 0 && findings == nil:
		return []model.Finding{model.NewFinding(model.Passed, subject, seen+"; `tidemark explain "+alias+" ID` says what leaves a row out", "")}
	case sample.Built == 0:
		return findings
	}
	seen += fmt.Sprintf(" of %s on average; for the largest, MySQL reads %s in %.1f ms",
		plural.Of(sample.Bytes/sample.Built, "byte"), plural.Of(sample.Cost.Rows, "row"), sample.Cost.Time.Seconds()*1000)
	if sample.Cost.Rows > costlyRows {
		return append(findings, model.NewFinding(model.Warning, subject, seen,
			"each change to it costs that again; run EXPLAIN on the SQL that `tidemark preview "+alias+" ID --explain` prints, and index the joins"))
	}
	return append(findings, model.NewFinding(model.Passed, subject, seen, ""))
}

// failureFindings gives the commonest reasons. If most documents fail, the definition is at fault and not some rows.
func failureFindings(alias string, sample shard.Sample, fewest int) (findings []model.Finding) {
	reasons := slices.SortedFunc(maps.Keys(sample.Failed), func(a, b string) int {
		return cmp.Or(len(sample.Failed[b])-len(sample.Failed[a]), strings.Compare(a, b))
	})
	idsOf := func(reason string) []string { return sample.Failed[reason] }
	failed, severity := len(lists.FlatMap(reasons, idsOf)), model.Warning
	if failed > sample.Built && failed >= fewest {
		severity = model.Problem
	}
	report := func(ids []string, reason string) {
		total, listed := failed+sample.Built, strings.Join(ids[:min(len(ids), idsShown)], ", ")
		if len(ids) > idsShown {
			listed += ", …"
		}
		fix := "correct those rows or the definition; `tidemark preview " + alias + " ID` builds one"
		if at := strings.LastIndex(reason, "; "); at >= 0 {
			reason, fix = reason[:at], reason[at+2:]
		}
		seen := fmt.Sprintf("%d of %s (%d%%) cannot be built: %s (%s %s)", len(ids), plural.Of(total, "sampled document"), 100*len(ids)/total, reason, plural.Noun(len(ids), "id"), listed)
		findings = append(findings, model.NewFinding(severity, "indexes."+alias, seen, fix))
	}
	shown := min(len(reasons), reasonsShown)
	for _, reason := range reasons[:shown] {
		report(idsOf(reason), reason)
	}
	if rest := reasons[shown:]; len(rest) > 0 {
		report(lists.FlatMap(rest, idsOf), "for "+plural.Of(len(rest), "other reason"))
	}
	return findings
}
