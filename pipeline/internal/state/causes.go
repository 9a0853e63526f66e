package state

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
)

// A failed rebuild that nobody repeats is reported for so long.
const failureReported = 24 * time.Hour

const pausedFix = "see `tidemark failures list`, remove the cause, then run `tidemark failures retry`"

// Incomplete returns why a generation may lack changes that no job is bringing.
func Incomplete(g model.Generation) error { return asError(Lacks(g)) }

// GapError says which of an index's shards are not followed, or is nil.
func GapError(index string, gaps model.Gaps) error {
	return asError(gapCauses(index, gaps, time.Time{}))
}

func asError(causes []cause.Cause) error {
	if len(causes) == 0 {
		return nil
	}
	text := causes[0].Detail + "; " + causes[0].Next
	if causes[0].Code == cause.IndexPaused {
		return model.PausedError(text)
	}
	return errors.New(text)
}

// Lacks is Incomplete as causes.
func Lacks(g model.Generation) []cause.Cause {
	switch {
	case g.Paused != "":
		return []cause.Cause{cause.New(cause.IndexPaused, g.SyncedTo, g.Index()+" is paused: "+g.Paused, pausedFix)}
	case OnlyBlocked(g):
		return []cause.Cause{Blocked(g)}
	case Halted(g) != "" && g.Role == model.Previous:
		return []cause.Cause{cause.New(cause.IndexSuspended, g.SyncedTo, g.Index()+" is suspended: "+Halted(g), "only a rollback needs that restored")}
	case Halted(g) != "":
		return []cause.Cause{cause.New(cause.IndexSuspended, g.SyncedTo, g.Index()+" is suspended: "+Halted(g),
			"restore what is missing, or change the definition and run `tidemark rebuild "+g.Alias+"`")}
	case g.MassDelete != nil:
		return []cause.Cause{StoppedCause(g)}
	case !g.Abandoned.IsZero():
		return []cause.Cause{cause.New(cause.IndexAbandoned, g.Abandoned, g.Index()+" may lack changes, because a job that it needed was cancelled",
			"run `tidemark verify "+g.Alias+" --repair`")}
	}
	return gapCauses(g.Index(), g.Gaps, g.SyncedTo)
}

// HoldsFlowBack reports whether a generation takes no writes, and is waited for because no other could go on.
func HoldsFlowBack(g model.Generation) bool { return g.Block.Cause != "" && Halted(g) == "" }

// Condition returns all that keeps changes from reaching a generation: what it Lacks, and a block that loses none.
func Condition(g model.Generation) []cause.Cause {
	if HoldsFlowBack(g) {
		return append([]cause.Cause{Blocked(g)}, Lacks(g)...)
	}
	return Lacks(g)
}

// Blocked is the cause of a generation that has a Block.
func Blocked(g model.Generation) cause.Cause {
	return cause.New(cause.IndexBlocked, g.Block.Since, g.Index()+" takes no writes: "+g.Block.Cause, g.Block.Fix+", and it catches up by itself")
}

func gapCauses(index string, gaps model.Gaps, since time.Time) (causes []cause.Cause) {
	if gaps.Unreadable != "" {
		causes = append(causes, cause.New(cause.ShardUnreadable, since, index+" lacks the changes of some shards: "+gaps.Unreadable,
			"fix that, and they catch up by themselves"))
	}
	for _, server := range gaps.Down {
		down := cause.New(cause.ServerDown, since, fmt.Sprintf("%s lacks the changes of MySQL server %s, which is down", index, server),
			"it catches up by itself once that answers")
		down.Server = server
		causes = append(causes, down)
	}
	return causes
}

// StandsFailed reports whether the job is a rebuild that failed lately, and that no other has followed.
func (s *State) StandsFailed(job model.Job) bool {
	if job.Kind != model.JobRebuild || job.State != model.JobFailed || s.now().Sub(job.Ended) > failureReported {
		return false
	}
	number, _ := GenerationNumber(job.Alias, job.Generation)
	live, _ := s.Live(job.Alias)
	later := s.doc.Jobs[1+slices.IndexFunc(s.doc.Jobs, func(j model.Job) bool { return j.ID == job.ID }):]
	return number > live.Number && !slices.ContainsFunc(later, func(j model.Job) bool { return j.Kind == job.Kind && j.Alias == job.Alias })
}
