package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// catchUp returns once all that was committed before the call is acknowledged,
// or owed by a stored job.
func (t *term) catchUp(ctx context.Context, hurried bool) error {
	if err := Retry(ctx, t.Log, "find the end of the changes", func() error { return t.feed.CatchUp(ctx, hurried) }); err != nil {
		return err
	}
	return t.dispatcher.confirm(ctx)
}

// settle returns once a read sees all that was logged before the call.
func (t *term) settle(ctx context.Context) error {
	return Retry(ctx, t.Log, "wait for earlier commits to become visible", func() error { return t.feed.Settle(ctx) })
}

// awaitOwed returns once the jobs that the indexes are owed now have ended.
func (t *term) awaitOwed(ctx context.Context, indexes []string) error {
	var last int
	t.keeper.with(func(s *State) { last = s.LastJob })
	for {
		open := false
		t.keeper.with(func(s *State) {
			open = s.findJob(func(j *Job) bool {
				return s.lacksUntil(j) && !j.ended() && j.number() <= last && slices.Contains(indexes, j.Generation)
			}) != nil
		})
		if !open {
			return nil
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

// publishAll returns once all that was committed before the call is published.
// Scans and lookups miss a row that a later commit has moved, and leave it to that
// commit. Each round takes such a change one join nearer to the root.
func (t *term) publishAll(ctx context.Context, indexes []string) error {
	rounds := 2
	for _, index := range indexes {
		rounds = max(rounds, t.target(index).generation.Definition.joinDepth()+1)
	}
	for range rounds {
		if err := t.catchUp(ctx, true); err != nil {
			return err
		}
		if err := t.awaitOwed(ctx, indexes); err != nil {
			return err
		}
	}
	return nil
}

// land returns once every read that began before the call is searchable in the
// indexes. It does not return nil if any of it may have been lost on the way.
func (t *term) land(ctx context.Context, indexes []string) error {
	if err := t.lanes.flush(ctx); err != nil {
		return err
	}
	if t.publisher != nil {
		if err := t.publisher.AwaitSinks(ctx); err != nil {
			return err
		}
	}
	return Retry(ctx, t.Log, "make the changes searchable", func() error {
		// A sink reports a loss before it moves past it.
		inbox, _, err := t.Store.LoadInbox(ctx)
		if err != nil {
			return err
		}
		if t.lossReported.Load() || slices.ContainsFunc(inbox.Requests, func(r Request) bool { return r.Action == askReconcile }) {
			<-ctx.Done() // serving that report ends the term
			return ctx.Err()
		}
		for _, index := range indexes {
			if err := t.checkIndexes(ctx, t.target(index).generation.Alias); err != nil {
				return err
			}
		}
		return t.Cluster.Refresh(ctx, indexes)
	})
}

// barrier returns once all that was committed before the call is searchable in
// the indexes or listed as a failure.
func (t *term) barrier(ctx context.Context, indexes ...string) error {
	if err := t.publishAll(ctx, indexes); err != nil {
		return err
	}
	if err := t.land(ctx, indexes); err != nil {
		return err
	}
	return t.landWatched(ctx, indexes)
}

// wait serves a request to wait for the live generations.
func (t *term) wait(ctx context.Context, request Request) error {
	aliases := request.Aliases
	if request.Alias != "" {
		aliases = []string{request.Alias}
	}
	for _, alias := range aliases {
		if err := t.checkListed(alias); err != nil {
			return err
		}
	}
	if !request.IgnoreReplication {
		if err := t.awaitReplica(ctx); err != nil {
			return err
		}
	}
	for {
		indexes, restores, mended := t.servingIndexes(request.Alias), t.keeper.restores.Load(), t.mended.Load()
		if request.Reconcile {
			t.changeJobs(func(s *State) { s.owePasses(indexes, request.LastJob) })
		}
		began := time.Now()
		var err error
		if request.PublishedOnly {
			err = t.publishAll(ctx, indexes)
		} else {
			err = t.barrier(ctx, indexes...)
		}
		if err != nil {
			return err
		}
		if !request.PublishedOnly { // a short run may end before its next pulse
			t.keeper.with(func(s *State) {
				for _, index := range indexes {
					s.noteSynced(index, began)
				}
			})
		}
		// Saving proves that we still lead, and notices a restored state.
		if err := t.keeper.save(ctx); err != nil {
			return err
		}
		state := t.keeper.snapshot()
		if slices.Equal(indexes, t.servingIndexes(request.Alias)) && t.keeper.restores.Load() == restores && t.mended.Load() == mended {
			return t.shortcoming(&state, request.Alias)
		}
	}
}

// servingIndexes returns the live generations and those about to take an alias.
// A swap's own barrier may be older than a wait, which must hold after the swap.
func (t *term) servingIndexes(alias string) (indexes []string) {
	t.keeper.with(func(s *State) {
		for _, g := range s.Generations {
			next := s.openJob(g.Index(), func(j *Job) bool { return j.Kind == JobRollback || j.Kind == JobRebuild && g.Filled }) != nil
			if (g.Role == Live || next) && (alias == "" || g.Alias == alias) && t.target(g.Index()) != nil {
				indexes = append(indexes, g.Index())
			}
		}
	})
	return indexes
}

// shortcoming returns why a barrier does not vouch for some live generation.
func (t *term) shortcoming(s *State, only string) error {
	for _, alias := range t.node.Aliases() {
		if only != "" && alias != only {
			continue
		}
		g := s.withRole(alias, Live)
		if g == nil {
			return fmt.Errorf("%s is not served by Tidemark until `tidemark rebuild %s --adopt` has finished", alias, alias)
		}
		if err := g.incomplete(); err != nil {
			return err
		}
		if t.target(g.Index()) == nil {
			return replan("%s is to be followed again", g.Index())
		}
	}
	return nil
}

// incomplete returns why the generation may lack changes that no job will bring.
func (g Generation) incomplete() error {
	switch {
	case g.Paused != "":
		return pausedError(g.Index() + " is paused: " + g.Paused)
	case g.halted() != "":
		return fmt.Errorf("%s is suspended: %s; restore what is missing, or change the definition and run `tidemark rebuild %s`", g.Index(), g.halted(), g.Alias)
	case !g.Abandoned.IsZero():
		return fmt.Errorf("%s may lack changes, because a job that it needed was cancelled; run `tidemark verify %s --repair`", g.Index(), g.Alias)
	}
	return nil
}
