package state

import (
	"fmt"

	"github.com/tidemark/tidemark/internal/model"
)

// NoteOutgrown records which fields a generation's mapping cannot hold, or with "" that it holds all.
func (s *State) NoteOutgrown(index, fields string) {
	s.changeGeneration(index, func(g *model.Generation) {
		if g.Outgrown != fields {
			g.Outgrown, g.RebuildTried = fields, false
		}
	})
}

// NeedsRebuild reports whether the leader is to start a rebuild because columns have outgrown the live
// mapping. It tries once for each cause, so a cancel or a rollback holds. An index that lacks
// changes is left alone: with a shard missing, not even its columns' types are known.
func (s *State) NeedsRebuild(alias string) bool {
	live, _ := s.Live(alias)
	_, swapping := s.OpenSwap(alias)
	return live.Outgrown != "" && !live.RebuildTried && !swapping && Incomplete(live) == nil
}

// NoteRebuildTried keeps the leader from starting a rebuild for the live generation's present cause.
func (s *State) NoteRebuildTried(alias string) {
	if live := s.withRole(alias, model.Live); live != nil {
		live.RebuildTried = true
	}
}

// RebuildOutgrown starts a rebuild with the live generation's own definition and columns, so that only the mapping changes.
func (s *State) RebuildOutgrown(alias string) {
	live, _ := s.Live(alias)
	if left := s.withRole(alias, model.Building); left != nil {
		s.retire(left.Index(), "a new rebuild took its place")
	}
	next := s.addGeneration(alias, model.Building, live.Definition)
	// A new mapping that has the same fault would not be cured by yet another.
	s.changeGeneration(next.Index(), func(g *model.Generation) { g.Outgrown, g.RebuildTried, g.Defined = live.Outgrown, true, live.Defined })
	s.addJob(next, model.Job{Kind: model.JobRebuild, Cause: live.Outgrown})
}

// cancelAutomaticRebuild makes way for a job that someone has asked for.
func (s *State) cancelAutomaticRebuild(alias string) {
	if swap, open := s.OpenSwap(alias); open && swap.Kind == model.JobRebuild && swap.Request == "" && !swap.Swapping {
		s.cancel(s.job(swap.ID))
	}
}

// AwaitsRebuild reports whether searches of an alias may be wrong until a job that is open, or about to be, has moved it.
func (s *State) AwaitsRebuild(alias string) bool {
	live, _ := s.Live(alias)
	_, swapping := s.OpenSwap(alias)
	return live.Outgrown != "" && swapping && Incomplete(live) == nil || s.NeedsRebuild(alias)
}

// OutgrownError says why searches of a generation may be wrong though it has every change, or is nil.
func OutgrownError(g model.Generation) error {
	if g.Outgrown == "" {
		return nil
	}
	return fmt.Errorf("searches of %s may be wrong: %s, and no rebuild is under way; see `tidemark jobs list`, then run `tidemark rebuild %s`",
		g.Index(), g.Outgrown, g.Alias)
}
