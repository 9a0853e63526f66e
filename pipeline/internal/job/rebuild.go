package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// minSwapShare is the part of the live generation's documents that a new one
// must have to take its place unforced.
const minSwapShare = 0.8

const (
	// A failure that is listed at this many looks in a row is not a row on the move.
	looksToLast = 3
	// Past so many failures, their ids are not kept for a second look.
	maxRechecked = 10_000
	// So many attempts to count the old index take a second or two.
	countAttempts = 7
)

// rebuild fills a new generation beside the live one, and gives it the alias.
type rebuild struct{}

func (rebuild) traits() state.Traits {
	return state.Traits{FullPass: true, Fills: true, MovesAlias: true}
}

func (rebuild) accept(ctx context.Context, env *Env, request model.Request) (string, error) {
	if request.Definition == nil {
		return "", model.Misconfigured("", "a rebuild needs a definition")
	}
	err := retry.Do(ctx, env.Log, "check the new definition", func() error {
		if err := env.Source.CheckSchema(ctx); err != nil {
			return err
		}
		if _, err := env.Source.Plan(ctx, request.Alias, *request.Definition); err != nil {
			return err
		}
		indexes, err := env.Cluster.Describe(ctx, request.Alias)
		if err != nil || request.Adopt {
			return err
		}
		return env.Lease.Snapshot().CheckNameIsOurs(request.Alias, indexes)
	})
	if err != nil {
		return "", err
	}
	return env.start((*state.State).StartOnNew, request)
}

func (r rebuild) run(ctx context.Context, w *worker) error {
	if err := (snapshot{}).run(ctx, w); err != nil {
		return err
	}
	err := w.waiting("for the new index's shards", func() error {
		return retry.Do(ctx, w.env.Log, "restore the index's settings", func() error {
			err := w.env.Cluster.FinishLoading(ctx, w.target.Generation)
			if err != nil && ctx.Err() == nil {
				w.noteObstacle(err.Error(), "fix that (GET /_cluster/allocation/explain says why a shard has not started)")
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return w.swap(ctx, func() error { return r.checkNoWorse(ctx, w) })
}

// checkNoWorse refuses a generation that seems to lack much of what is being served, or cannot be shown not to.
func (rebuild) checkNoWorse(ctx context.Context, w *worker) error {
	if w.job.Force {
		return nil
	}
	flags := "--force"
	if w.job.Adopt {
		flags = "--adopt --force"
	}
	refused := fmt.Sprintf("the alias was not moved; if that is expected, run `tidemark rebuild %s %s`", w.job.Alias, flags)
	// An adoption replaces whatever has the name, even if the pipeline once served it.
	var serving []string
	if live, exists := w.env.Lease.Snapshot().Live(w.job.Alias); exists {
		serving = append(serving, live.Index())
	}
	if w.job.Adopt || serving == nil {
		serving = append(serving, w.job.Alias)
	}
	index := w.target.Index
	failures, err := retry.Value(ctx, w.env.Log, "count the failures", func() (map[string]int, error) { return w.env.Store.CountFailures(ctx) })
	if err == nil && failures[index] > failures[serving[0]] && failures[index] <= maxRechecked {
		failures[index], err = countLasting(func() ([]string, error) { return w.failedIDs(ctx) }, func() error { return w.awaitSearchable(ctx) })
	}
	if err != nil {
		return err
	}
	if failures[index] > failures[serving[0]] {
		return fmt.Errorf("%s has more failures (%d) than %s (%d), see `tidemark failures list`: %s", index, failures[index], serving[0], failures[serving[0]], refused)
	}
	for _, old := range serving {
		counts, err := w.countBeside(ctx, old)
		if err == nil && counts.farFewer() && w.env.Targets.Find(old) != nil {
			counts, err = w.countOnceCaughtUp(ctx, old)
		}
		switch {
		case err != nil:
			return err
		case counts.oldErr != nil:
			return fmt.Errorf("%s has %s, and those of %s cannot be counted (%s): %s", index, plural.Of(counts.next, "document"), old, counts.oldErr.Error(), refused)
		case counts.farFewer():
			return fmt.Errorf("%s has far fewer documents (%d) than %s (%d): %s", index, counts.next, old, counts.old, refused)
		}
	}
	return nil
}

// documentCounts are those of a new generation and of what it is to replace.
type documentCounts struct {
	next, old int64
	// oldErr is why old is not known, as when that index is closed or red.
	oldErr error
}

func (c documentCounts) farFewer() bool { return float64(c.next) < minSwapShare*float64(c.old) }

// countOnceCaughtUp is for an old generation that may only have yet to lose the same documents, as
// after a TRUNCATE. It does not wait for a job that waits for a person.
func (w *worker) countOnceCaughtUp(ctx context.Context, old string) (documentCounts, error) {
	err := w.waiting("for "+old+" to catch up", func() error {
		var last int
		w.env.Lease.With(func(s *state.State) { last = s.NoteAwaited(old) })
		if err := w.env.Lease.AwaitJobs(ctx, func(s *state.State) bool { return !s.CatchesUpByItself(old, last) }); err != nil {
			return err
		}
		return w.env.Barrier.Flush(ctx, old)
	})
	if err != nil {
		return documentCounts{}, err
	}
	return w.countBeside(ctx, old)
}

// countBeside waits out the cluster's outage, but gives up on an old index that alone does not answer.
func (w *worker) countBeside(ctx context.Context, old string) (counts documentCounts, _ error) {
	failed := 0
	err := retry.Do(ctx, w.env.Log, "compare the two generations", func() (err error) {
		if counts.next, err = w.env.Cluster.Count(ctx, w.target.Index); err != nil {
			failed = 0
			return err
		}
		counts.old, counts.oldErr = w.env.Cluster.Count(ctx, old)
		failed++
		if failed < countAttempts {
			return counts.oldErr
		}
		return ctx.Err()
	})
	return counts, err
}

func (w *worker) failedIDs(ctx context.Context) ([]string, error) {
	return retry.Value(ctx, w.env.Log, "read the failures", func() (ids []string, err error) {
		err = w.env.Store.Failures(ctx, w.target.Index, func(page []model.Failure) error {
			for _, failure := range page {
				ids = append(ids, failure.ID)
			}
			return nil
		})
		return ids, err
	})
}

// countLasting counts the ids that list gives every time, with a barrier between. A row that moves
// between shards is a failure for a moment, and not for the same moment in both generations.
func countLasting(list func() ([]string, error), barrier func() error) (int, error) {
	lasting, err := list()
	for look := 1; err == nil && look < looksToLast && len(lasting) > 0; look++ {
		if err := barrier(); err != nil {
			return 0, err
		}
		var now []string
		now, err = list()
		slices.Sort(now)
		lasting = slices.DeleteFunc(lasting, func(id string) bool {
			_, listed := slices.BinarySearch(now, id)
			return !listed
		})
	}
	return len(lasting), err
}
