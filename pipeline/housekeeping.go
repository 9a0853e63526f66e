package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// keepHouse runs the leader's periodic chores, each on its own, so that one
// server's outage holds up only the chores that need it.
func (t *term) keepHouse(ctx context.Context) error {
	chores := newCrew(ctx)
	every := func(interval time.Duration, what string, chore func(context.Context) error) {
		chores.start(func(ctx context.Context) error {
			for {
				if err := Retry(ctx, t.Log, what, func() error { return chore(ctx) }); err != nil {
					return err
				}
				if err := sleep(ctx, interval); err != nil {
					return err
				}
			}
		})
	}
	every(2*time.Second, "check the indexes", t.checkAllIndexes)
	every(2*time.Second, "look for late writes", t.tendWatches)
	every(10*time.Second, "check the indexes' settings", t.mendAllSettings)
	every(time.Second, "count the failures", t.pauseFailing)
	every(time.Second, "delete retired indexes", t.retireOld)
	every(time.Second, "schedule comparisons", t.scheduleVerify)
	every(time.Minute, "ask how long the binlog is kept", t.noteRetention)
	every(t.ExpireEvery, "look for expired documents", t.scheduleExpiry)
	// The binlog announces most schema changes. Asking finds the others, and
	// the return of what a suspended generation lacks.
	schemaInterval := 30 * time.Second
	if slices.ContainsFunc(t.keeper.snapshot().Generations, func(g Generation) bool { return g.Suspended != "" }) {
		schemaInterval = time.Second
	}
	every(schemaInterval, "check the schema", t.source.CheckSchema)
	if t.publisher != nil {
		every(2*time.Second, "check the Kafka topic", t.publisher.Check)
	}
	chores.wg.Wait()
	return context.Cause(chores.ctx)
}

func (t *term) checkAllIndexes(ctx context.Context) error {
	for alias := range t.Indexes {
		if err := t.checkIndexes(ctx, alias); errors.Is(err, errAliasTaken) {
			t.node.noticeOnce(err.Error(), alias)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// pauseFailing stops a generation that fails wholesale, before the list of
// failures becomes a second copy of the table.
func (t *term) pauseFailing(ctx context.Context) error {
	before := t.keeper.snapshot()
	counts, err := t.Store.CountFailures(ctx)
	if err != nil {
		return err
	}
	t.keeper.with(func(s *State) {
		for i := range s.Generations {
			g := &s.Generations[i]
			retrying := before.findJob(func(j *Job) bool { return j.Kind == JobRetry && j.Alias == g.Alias && !j.ended() })
			// A retry may start from a full list, but must not double it.
			limit := t.MaxFailures
			if retrying != nil || s.LastJob != before.LastJob {
				limit = max(limit, 2*g.FailuresAtPause)
			}
			if count := counts[g.Index()]; count > limit && g.halted() == "" {
				g.Paused = fmt.Sprintf("%d documents have failed, more than max_failures (%d); "+
					"see `tidemark failures list`, remove the cause, then run `tidemark failures retry`", count, t.MaxFailures)
				g.FailuresAtPause = count
				t.Log.Error("index paused", "index", g.Index(), "cause", g.Paused)
			}
		}
	})
	return t.checkTargets()
}

// retireOld deletes an index only in a term that never followed it, once every
// sink has reached that term: a late write would create the index again.
func (t *term) retireOld(ctx context.Context) error {
	t.keeper.with(func(s *State) {
		for _, g := range slices.Clone(s.Generations) {
			wanted := s.openJob(g.Index(), func(j *Job) bool { return j.Kind == JobRollback || j.Kind == JobRebuild }) != nil
			if g.Role != Live && !wanted && !g.Superseded.IsZero() && time.Since(g.Superseded) > t.KeepPrevious {
				s.retire(g.Index(), "its generation was retired")
			}
		}
	})
	retired := t.keeper.snapshot().Retired
	if err := t.checkTargets(); err != nil || len(retired) == 0 {
		return err
	}
	if t.publisher != nil {
		if err := t.publisher.AwaitSinks(ctx); err != nil {
			return err
		}
	}
	if err := t.keeper.save(ctx); err != nil {
		return err
	}
	for _, index := range retired {
		if err := t.deleteGeneration(ctx, index); err != nil {
			return err
		}
	}
	return nil
}

func (t *term) deleteGeneration(ctx context.Context, index string) error {
	if err := t.Cluster.DeleteIndex(ctx, index); err != nil {
		return err
	}
	if err := t.Store.Failures(ctx, index, func(page []Failure) error { return t.Store.ClearFailures(ctx, page) }); err != nil {
		return err
	}
	t.Log.Info("retired index deleted", "index", index)
	t.keeper.with(func(s *State) { s.spare(index) })
	return nil
}

func (t *term) scheduleVerify(context.Context) error {
	if t.VerifyEvery == 0 {
		return nil
	}
	kind := JobVerify
	if t.VerifyRepairs {
		kind = JobRepair
	}
	t.changeJobs(func(s *State) {
		for i := range s.Generations {
			g := &s.Generations[i]
			open := s.openJob(g.Index(), func(j *Job) bool { return j.Kind == kind })
			if g.Role == Live && g.Filled && g.halted() == "" && open == nil && time.Since(g.Compared) > t.VerifyEvery {
				g.Compared = time.Now() // cancelling the job skips this turn
				s.addJob(*g, Job{Kind: kind, Cause: "scheduled"})
			}
		}
	})
	return nil
}

func (t *term) scheduleExpiry(ctx context.Context) error {
	for _, target := range t.targets {
		field := target.generation.Definition.ExpiresAt
		if field == "" {
			continue
		}
		for cursor := (ListCursor{}); !cursor.Done; {
			ids, next, err := t.Cluster.List(ctx, target.index, Filter{ExpiredField: field}, cursor, 1)
			if err != nil {
				return err
			}
			if cursor = next; len(ids) == 0 {
				continue
			}
			t.changeJobs(func(s *State) {
				if g := s.generation(target.index); g != nil && s.openJob(target.index, func(j *Job) bool { return j.Kind == JobExpire }) == nil {
					s.addJob(*g, Job{Kind: JobExpire, Cause: "documents have expired"})
				}
			})
			break
		}
	}
	return nil
}
