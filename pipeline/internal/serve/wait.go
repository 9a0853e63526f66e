package serve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/generation"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// scope is what a wait asks for. Waits with one scope share a barrier.
type scope struct {
	// only has aliases with spaces between them, or is "" for every index.
	only                                                        string
	publishedOnly, ignoreReplication, reconcile, skipEmbeddings bool
	lastJob                                                     int
	// reread is the request's ids, quoted.
	reread string
}

func (sv *Server) wait(ctx context.Context, r model.Request) error {
	only, aliases := r.Only, r.Aliases
	if r.Alias != "" {
		only = []string{r.Alias}
	}
	if len(only) > 0 {
		aliases = only
	}
	if err := sv.checkListed(aliases...); err != nil {
		return err
	}
	sc := scope{strings.Join(only, " "), r.PublishedOnly, r.IgnoreReplication, r.Reconcile, r.SkipEmbeddings, r.LastJob, fmt.Sprintf("%q", r.Reread)}
	return sv.waits.Do(ctx, sc, func(ctx context.Context) error { return sv.passBarrier(ctx, sc, r.Reread) })
}

// passBarrier repeats the barrier until nothing that it relied on has changed meanwhile.
func (sv *Server) passBarrier(ctx context.Context, sc scope, reread []string) error {
	if !sc.ignoreReplication {
		if err := sv.AwaitReplica(ctx); err != nil {
			return err
		}
	}
	for {
		before, restores := sv.Lease.Snapshot(), sv.Lease.Restores()
		indexes := sv.followedOf(before, sc)
		if sc.reconcile {
			sv.Lease.With(func(s *state.State) { s.RequestFullPasses(indexes, sc.lastJob) })
		}
		if err := sv.await(ctx, indexes, sc.publishedOnly, reread); err != nil {
			return err
		}
		if err := sv.awaitVectors(ctx, indexes, sc); err != nil {
			return err
		}
		if err := sv.removeDuplicates(ctx, sc); err != nil {
			return err
		}
		// Saving proves that we still lead, and notices a restored state.
		if err := sv.Lease.Save(ctx); err != nil {
			return err
		}
		after := sv.Lease.Snapshot()
		if sv.awaitsRebuild(after, sc) {
			if err := sv.Lease.AwaitJobs(ctx, func(s *state.State) bool { return !sv.awaitsRebuild(s, sc) }); err != nil {
				return err
			}
			continue
		}
		if slices.Equal(indexes, sv.followedOf(after, sc)) && sv.Lease.Restores() == restores && after.Recoveries() == before.Recoveries() {
			return cmp.Or(sv.AfterRequest(), sv.checkAllCovered(ctx, after, sc), sv.checkMappings(after, sc))
		}
	}
}

// searched returns the aliases whose searches a wait makes a promise about.
func (sv *Server) searched(sc scope) []string {
	switch {
	case sc.publishedOnly:
		return nil
	case sc.only != "":
		return strings.Fields(sc.only)
	}
	return sv.Aliases
}

// removeDuplicates keeps a wait from passing while searches also find an old generation's documents.
func (sv *Server) removeDuplicates(ctx context.Context, sc scope) error {
	s := sv.Lease.Snapshot()
	for _, alias := range sv.searched(sc) {
		live, exists := s.Live(alias)
		if !exists {
			continue
		}
		err := retry.Do(ctx, sv.Log, "check the alias", func() error { return generation.RemoveDuplicates(ctx, sv.Barrier.Cluster, live) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (sv *Server) awaitsRebuild(s *state.State, sc scope) bool {
	return slices.ContainsFunc(sv.searched(sc), s.AwaitsRebuild)
}

// checkMappings fails if a live index has every change, but cannot find some of the values.
func (sv *Server) checkMappings(s *state.State, sc scope) error {
	for _, alias := range sv.searched(sc) {
		live, _ := s.Live(alias)
		if err := state.OutgrownError(live); err != nil {
			return err
		}
	}
	return nil
}

func (sv *Server) await(ctx context.Context, indexes []string, publishedOnly bool, reread []string) error {
	if publishedOnly {
		return sv.Barrier.AwaitPublished(ctx, indexes...)
	}
	began := time.Now()
	err := sv.Barrier.AwaitSearchable(ctx, indexes...)
	if err == nil {
		err = sv.Barrier.AwaitMended(ctx, indexes, reread)
	}
	if err == nil { // a short run may end before its next heartbeat
		sv.Lease.With(func(s *state.State) { s.NoteSynced(indexes, began) })
	}
	return err
}

func (sv *Server) awaitVectors(ctx context.Context, indexes []string, sc scope) error {
	switch {
	case sc.skipEmbeddings:
		return nil
	case sc.publishedOnly:
		return sv.Pending.AwaitPublished(ctx, indexes...)
	}
	// A generation that is to take the alias does so only once it has its vectors.
	s := sv.Lease.Snapshot()
	return sv.Pending.Await(ctx, lists.Filter(indexes, func(index string) bool {
		g, _ := s.Generation(index)
		return g.Role == model.Live
	})...)
}

func (sv *Server) followedOf(s *state.State, sc scope) (indexes []string) {
	for alias := range strings.SplitSeq(sc.only, " ") {
		indexes = append(indexes, s.Serving(alias)...)
	}
	return slices.DeleteFunc(indexes, func(index string) bool { return sv.Barrier.Targets.Find(index) == nil })
}

// checkAllCovered returns nil only if the barrier covered the live generation of every alias in question.
func (sv *Server) checkAllCovered(ctx context.Context, s *state.State, sc scope) error {
	blocked, only := false, strings.Fields(sc.only)
	for _, alias := range sv.Aliases {
		if len(only) > 0 && !slices.Contains(only, alias) {
			continue
		}
		switch g, exists := s.Live(alias); {
		case !exists:
			return fmt.Errorf("%s is not served by Tidemark until `tidemark rebuild %[1]s --adopt` has finished", alias)
		case state.OnlyBlocked(g), state.AwaitsServer(g):
			blocked = true
		case state.Incomplete(g) != nil:
			return state.Incomplete(g)
		case sv.Barrier.Targets.Find(g.Index()) == nil || g.Shape == "":
			return model.Replan("%s is to be followed again", g.Index())
		}
	}
	if blocked {
		<-ctx.Done() // the term that follows the index again serves the request again
		return ctx.Err()
	}
	return nil
}
