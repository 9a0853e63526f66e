package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

// indexes gives each index its rows. With fold, the many of one pattern share a row, and only a few that stand out have their own.
func (t table) indexes(status pipeline.Status, fold bool) {
	t.row("INDEX", "GENERATION", "STATE", "FAILURES", "VERIFIED", "NOTE")
	aliases := slices.Sorted(maps.Keys(status.Indexes))
	for _, alias := range aliases {
		pattern := status.Indexes[alias].Pattern
		family := lists.Filter(aliases, func(other string) bool { return status.Indexes[other].Pattern == pattern })
		switch {
		case !fold || pattern == "" || len(family) <= present.FewIndexes:
			t.index(alias, status.Indexes[alias])
		case alias == family[0]:
			t.pattern(pattern, family, status)
		}
	}
	t.row()
}

func (t table) index(alias string, index pipeline.IndexStatus) {
	if len(index.Generations) == 0 {
		t.row(alias, "-", "-", "-", "-", "not built yet; `tidemark run` builds it")
	}
	for _, g := range index.Generations {
		var note string
		if index.Unlisted {
			note = "not in the configuration"
		} else if g.State != model.Live { // the live one's problem is among the causes
			note = g.Problem
		}
		if note == "" && g.PendingVectors > 0 {
			note = "vectors pending: " + present.Grouped(g.PendingVectors)
		}
		t.row(alias, g.Index, string(g.State), present.Grouped(int64(g.Failures)), describeVerified(index, g), note)
	}
}

func (t table) pattern(pattern string, aliases []string, status pipeline.Status) {
	var live, failures int
	var standOut []string
	oldest := status.Indexes[aliases[0]]
	for _, alias := range aliases {
		index := status.Indexes[alias]
		_, built := present.LiveGeneration(index)
		if built {
			live++
		}
		if index.VerifiedAt.Before(oldest.VerifiedAt) {
			oldest = index
		}
		failures += index.Failures
		if !built || index.Unlisted || slices.ContainsFunc(index.Generations, func(g pipeline.GenerationStatus) bool {
			return g.Failures > 0 || g.PendingVectors > 0 || g.Problem != "" || g.Blocked != "" || g.State == model.Building
		}) {
			standOut = append(standOut, alias)
		}
	}
	t.row(pattern, fmt.Sprintf("%d indexes", len(aliases)), fmt.Sprintf("%d live", live), present.Grouped(int64(failures)),
		describeVerified(oldest, pipeline.GenerationStatus{State: model.Live}), "`tidemark status '"+pattern+"'` lists them")
	for _, alias := range standOut[:min(len(standOut), present.FewIndexes)] {
		t.index("  "+alias, status.Indexes[alias])
	}
	if more := len(standOut) - present.FewIndexes; more > 0 {
		t.row(fmt.Sprintf("  and %d more", more), "", "", "", "", "")
	}
}

// narrowStatus keeps what concerns an index, or the indexes of a pattern.
func narrowStatus(status pipeline.Status, name string) (pipeline.Status, error) {
	maps.DeleteFunc(status.Indexes, func(alias string, index pipeline.IndexStatus) bool { return alias != name && index.Pattern != name })
	if len(status.Indexes) == 0 {
		return status, misuse("there is no index %q; `tidemark status` lists them", name)
	}
	isOther := func(alias string) bool {
		_, kept := status.Indexes[alias]
		return alias != "" && !kept
	}
	status.Causes = slices.DeleteFunc(status.Causes, func(c pipeline.Cause) bool { return isOther(c.Index) })
	status.Jobs = slices.DeleteFunc(status.Jobs, func(job model.JobStatus) bool { return isOther(job.Index) })
	return status, nil
}
