package job

import (
	"context"
	"fmt"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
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
		return retry.Do(ctx, w.env.Log, "restore the index's settings", func() error { return w.env.Cluster.FinishLoading(ctx, w.target.Generation) })
	})
	if err != nil {
		return err
	}
	return w.swap(ctx, func() error { return r.checkNoWorse(ctx, w) })
}

// checkNoWorse refuses a generation that seems to lack much of what is being served.
func (rebuild) checkNoWorse(ctx context.Context, w *worker) error {
	serving, index := w.job.Alias, w.target.Index
	live, exists := w.env.Lease.Snapshot().Live(serving)
	if w.job.Force || live.Skipped { // a closed or red index cannot be counted
		return nil
	}
	if exists {
		serving = live.Index()
	}
	var had, has int64
	var failures map[string]int
	err := retry.Do(ctx, w.env.Log, "compare the two generations", func() (err error) {
		if failures, err = w.env.Store.CountFailures(ctx); err != nil {
			return err
		}
		if had, err = w.env.Cluster.Count(ctx, serving); err != nil {
			return err
		}
		has, err = w.env.Cluster.Count(ctx, index)
		return err
	})
	if err == nil && failures[index] > failures[serving] && failures[index] <= maxRechecked {
		failures[index], err = countLasting(func() ([]string, error) { return w.failedIDs(ctx) }, func() error { return w.awaitSearchable(ctx) })
	}
	flags := "--force"
	if w.job.Adopt {
		flags = "--adopt --force"
	}
	refused := fmt.Sprintf("the alias was not moved; if that is expected, run `tidemark rebuild %s %s`", w.job.Alias, flags)
	switch {
	case err != nil:
		return err
	case failures[index] > failures[serving]:
		return fmt.Errorf("%s has more failures (%d) than %s (%d), see `tidemark failures list`: %s", index, failures[index], serving, failures[serving], refused)
	case float64(has) < minSwapShare*float64(had):
		return fmt.Errorf("%s has far fewer documents (%d) than %s (%d): %s", index, has, serving, had, refused)
	}
	return nil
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
