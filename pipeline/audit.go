package pipeline

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
)

// A short run gives the audit a tenth of the time for which that has been pending, within
// these bounds. So runs that are rare, or that have a large index, each do more of it.
const (
	shortestAuditTurn = 10 * time.Second
	longestAuditTurn  = 10 * time.Minute
)

func auditTurn(pending time.Duration) time.Duration {
	return min(max(pending/10, shortestAuditTurn), longestAuditTurn)
}

// AdvanceAudits keeps a node that leads only to Assist in the lead, until the pending audits have
// ended or their turn is over. They are stored jobs, so the next run resumes them. It reports whether there were any.
func (n *Node) AdvanceAudits(ctx context.Context) (advanced bool, _ error) {
	if n.options.VerifyEvery == 0 || n.options.Polled || n.standing.Load() > 0 {
		return false, nil
	}
	s, err := n.state(ctx)
	if err != nil || s.Document().Lease.Owner != n.id {
		return false, err
	}
	awaited := s.PendingAudits(n.options.VerifyEvery)
	if len(awaited) == 0 {
		return false, nil
	}
	turn := auditTurn(time.Since(slices.MinFunc(slices.Collect(maps.Values(awaited)), time.Time.Compare)))
	n.options.Log.Info("in sync; going on with the audit", "at_most", turn.Round(time.Second))
	for end := time.Now().Add(turn); len(awaited) > 0 && time.Now().Before(end); {
		if err := async.Sleep(ctx, 200*time.Millisecond); err != nil {
			return true, err
		}
		if s, err = n.state(ctx); err != nil {
			return true, err
		}
		// An index that falls due again meanwhile is left to the next run.
		pending := s.PendingAudits(n.options.VerifyEvery)
		maps.DeleteFunc(awaited, func(index string, _ time.Time) bool {
			_, stillPending := pending[index]
			return !stillPending
		})
	}
	return true, nil
}
