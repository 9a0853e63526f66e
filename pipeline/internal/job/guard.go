package job

import (
	"context"
	"fmt"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/compare"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// samplesShown is how many ids a stopped job names.
const samplesShown = 3

// massDeleteError ends the run of a job that must ask before it goes on.
type massDeleteError struct{ model.MassDelete }

func (e massDeleteError) Error() string {
	return fmt.Sprintf("it would remove %d of %d documents", e.Documents, e.Total)
}

// guard keeps a comparison from emptying an index because MySQL is the wrong or a
// damaged one. Before the first delete, it counts all the documents that would go.
type guard struct {
	*worker
	comparison *compare.Comparison
	// cleared is how many deletes in all need no further count. Rows can vanish after one.
	cleared int64
}

// admit returns nil if the comparison may remove so many more documents.
func (g *guard) admit(ctx context.Context, documents int64) error {
	removed := g.progress.Report.Orphaned
	if removed+documents <= g.cleared {
		return nil
	}
	// The first count may include logged deletes that were on their way. They land before the second.
	var found model.MassDelete
	for range 2 {
		if g.permitted() {
			return nil
		}
		if err := g.awaitLogged(ctx); err != nil || g.permitted() {
			return err
		}
		held, err := g.count(ctx, g.target.Index)
		if err != nil {
			return err
		}
		limit, err := g.limit(ctx, removed+held)
		if err != nil {
			return err
		}
		if removed+held <= limit {
			g.cleared = limit
			return nil
		}
		orphans, err := g.comparison.CountOrphans(ctx)
		if err != nil {
			return err
		}
		if all := removed + orphans.Orphaned; all <= limit {
			g.cleared = min(limit, 2*all+state.RemovalLimit(0))
			return nil
		}
		found = model.MassDelete{Documents: orphans.Orphaned, Total: held, Samples: orphanedIDs(orphans)}
	}
	// The statement that explains it may have come during the count.
	if err := g.awaitEarlier(ctx); err != nil || g.permitted() {
		return err
	}
	return massDeleteError{found}
}

// permitted reports whether any number may go. A generation that is being built serves nobody, and
// its swap has a check of its own. Polling sees no deletes, so nothing that it sees explains them.
func (g *guard) permitted() bool {
	s := g.env.Lease.Snapshot()
	generation, _ := s.Generation(g.target.Index)
	p := s.PermissionToRemove(g.target.Index)
	return generation.Role == model.Building || p.Forced || p.Logged && !g.env.Tuning.Polled
}

// limit returns how many may go of the documents that the index had.
func (g *guard) limit(ctx context.Context, had int64) (int64, error) {
	s := g.env.Lease.Snapshot()
	accepted := s.PermissionToRemove(g.target.Index).Approved
	// The generation that is kept for a rollback may lose what the live one has lost.
	if live, exists := s.Live(g.job.Alias); exists && live.Index() != g.target.Index && state.Halted(live) == "" {
		served, err := g.count(ctx, live.Index())
		if err != nil {
			return 0, err
		}
		accepted = max(accepted, had-served)
	}
	return accepted + state.RemovalLimit(had-accepted), nil
}

func (g *guard) count(ctx context.Context, index string) (int64, error) {
	return retry.Value(ctx, g.env.Log, "count the index's documents", func() (int64, error) {
		if err := g.env.Cluster.Refresh(ctx, []string{index}); err != nil {
			return 0, err
		}
		return g.env.Cluster.Count(ctx, index)
	})
}

// awaitLogged returns once the index shows the deletes that the log has named so far, also those left to jobs.
func (g *guard) awaitLogged(ctx context.Context) error {
	if err := g.drain(ctx); err != nil {
		return err
	}
	if err := g.env.Barrier.AwaitConfirmed(ctx); err != nil {
		return err
	}
	before := g.env.Lease.Snapshot()
	err := g.env.Lease.AwaitJobs(ctx, func(s *state.State) bool {
		return !s.AnyOpenJob(func(j model.Job) bool {
			_, earlier := before.Job(j.ID)
			return earlier && j.Generation == g.target.Index && j.State == model.JobRunning && (j.Lookup != nil || j.KeySearch != nil)
		})
	})
	if err != nil {
		return err
	}
	return g.awaitEarlier(ctx)
}

func orphanedIDs(r model.Report) (ids []string) {
	for _, sample := range r.Samples {
		if sample.Kind == model.Orphaned && len(ids) < samplesShown {
			ids = append(ids, sample.ID)
		}
	}
	return ids
}
