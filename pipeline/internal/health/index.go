package health

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// Configured is how one process's definition of an index compares with the live one.
type Configured struct {
	// RebuildReason is why the index is due a rebuild, or "".
	RebuildReason string
	// Outdated is set if the index was rebuilt with another definition after the process read its own.
	Outdated bool
}

func (j judge) ofIndex(alias string) (causes []cause.Cause) {
	g, built := j.State.Live(alias)
	switch {
	case !built && j.led:
		return one(cause.FirstLoad, time.Time{}, alias+" has no live generation yet", "see `tidemark jobs list`; if no job builds it, restart the leader with this configuration")
	case !built, g.Unlisted && !j.led: // the next leader sees to it
		return nil
	case g.Unlisted:
		return one(cause.IndexSuspended, g.SyncedTo, g.Index()+" is suspended: it is not in the leader's configuration", "restart the leader with this configuration")
	}
	causes = state.Condition(g)
	if swap, open := j.State.OpenSwap(alias); open {
		for i := range causes {
			if causes[i].Code == cause.IndexSuspended { // another rebuild would be refused
				causes[i].Next = awaitSwap(swap)
			}
		}
	}
	causes = append(causes, j.ofDocuments(g)...)
	return append(causes, j.ofDefinition(g)...)
}

func awaitSwap(swap model.Job) string {
	return "let " + nameOf(swap) + " replace it; `tidemark jobs list` shows its progress"
}

func (j judge) ofDocuments(g model.Generation) (causes []cause.Cause) {
	alias := g.Alias
	if failed := j.Failures[g.Index()]; failed > 0 && g.Paused == "" {
		causes = append(causes, cause.New(cause.FailedDocuments, g.FailingSince, fmt.Sprintf("%s has failed documents: %d", alias, failed),
			fmt.Sprintf("see `tidemark failures list %s`, fix the rows or the mapping, then run `tidemark failures retry %[1]s`", alias)))
	}
	if g.Drift.Remaining > 0 {
		causes = append(causes, cause.New(cause.Drift, g.Drift.Found, fmt.Sprintf("%s has documents that differ from MySQL: %d", alias, g.Drift.Remaining),
			"run `tidemark verify "+alias+" --repair`"))
	} else if found := j.State.RecentDrift(g); found > 0 && !j.Tuning.Polled { // polling leaves hard deletes to that comparison
		causes = append(causes, cause.New(cause.DriftRepaired, g.Drift.Found,
			fmt.Sprintf("%s had documents that differed from MySQL though no change was on its way: %d", alias, found),
			"look for writes that bypass the binlog, or that another program makes to the index; `tidemark jobs list --json` has samples, "+
				"and `tidemark verify "+alias+" --repair` clears this"))
	}
	return causes
}

// ofDefinition gives what only a rebuild, or a restart, puts right.
func (j judge) ofDefinition(g model.Generation) (causes []cause.Cause) {
	configured, rebuild := j.Listed[g.Alias], "run `tidemark rebuild "+g.Alias+"`"
	if configured.Outdated {
		causes = one(cause.FileOutdated, g.Defined, "this process has an older file: "+g.Alias+" was rebuilt with another definition after the process started",
			"restart this process with the current file")
	}
	swap, swapping := j.State.OpenSwap(g.Alias)
	if g.AliasTakenBy != "" && !swapping && state.Halted(g) == "" {
		causes = append(causes, cause.New(cause.AliasTaken, time.Time{},
			fmt.Sprintf("searches of %s go to %s, which this pipeline did not create, and not to %s", g.Alias, g.AliasTakenBy, g.Index()),
			"take the name off that index, or run `tidemark rebuild "+g.Alias+" --adopt`"))
	}
	outgrown := fmt.Sprintf("searches of %s may be wrong: %s", g.Index(), g.Outgrown)
	switch {
	case g.Outgrown != "" && swapping:
		causes = append(causes, cause.New(cause.MappingOutgrown, swap.Created, outgrown, awaitSwap(swap)))
	case g.Outgrown != "":
		causes = append(causes, cause.New(cause.MappingOutgrown, time.Time{}, outgrown, rebuild))
	case configured.RebuildReason != "" && (!swapping || swap.Kind != model.JobRebuild):
		causes = append(causes, cause.New(cause.RebuildDue, time.Time{}, "a rebuild is due: "+configured.RebuildReason, rebuild))
	}
	return causes
}
