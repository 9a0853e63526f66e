package health

import (
	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/lists"
)

// withoutConsequences keeps anyone from being told to wait for work that another cause has stopped.
func withoutConsequences(causes []cause.Cause) []cause.Cause {
	kept := []cause.Cause{} // never null in JSON
	for _, c := range causes {
		stop, stopped := lists.Find(causes, func(other cause.Cause) bool { return stopsJobs(other) && other.Concerns(c.Index) })
		switch {
		case !stopped:
		case c.Code == cause.CatchingUp, c.Code == cause.CostlyChanges:
			continue
		case c.Code == cause.FirstLoad, c.Code == cause.EmbeddingsPending: // these say what searches lack meanwhile
			c.Next = "it cannot advance until you clear `" + string(stop.Code) + "`"
		}
		kept = append(kept, c)
	}
	return kept
}

func stopsJobs(c cause.Cause) bool {
	switch c.Code {
	case cause.IndexBlocked, cause.IndexPaused, cause.IndexSuspended, cause.Stalled:
		return true
	case cause.ReplicationStopped: // jobs read what the replica has
		return false
	}
	return c.Severity == cause.Critical && c.Index == "" && c.Server == ""
}
