package state

import (
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
)

// Listed returns the indexes of a process that started at a time: those of its
// configuration, with what `apply` and `drop` have decided since laid over them.
func (s *State) Listed(configured map[string]model.Definition, started time.Time) map[string]model.Definition {
	listed := map[string]model.Definition{}
	maps.Copy(listed, configured)
	for alias, listing := range s.doc.Listings {
		switch live, exists := s.Live(alias); {
		case listing.Time.Before(started):
		case listing.Dropped:
			delete(listed, alias)
		case exists:
			live.Definition.KeptColumns, live.Definition.Bookkeeping = nil, ""
			listed[alias] = live.Definition
		}
	}
	return listed
}

// Outdates reports whether a generation was rebuilt with another definition after a process started and read its own.
func Outdates(g model.Generation, configured model.Definition, started time.Time) bool {
	return g.Defined.After(started) && changes.NeedRebuild(g.Definition, configured)
}

// SameListings reports whether nothing was applied or dropped between two states.
func (s *State) SameListings(other *State) bool {
	return maps.Equal(s.doc.Listings, other.doc.Listings)
}

// NoteListing records that an index was applied, or dropped.
func (s *State) NoteListing(alias string, dropped bool) {
	listings := map[string]model.Listing{}
	maps.Copy(listings, s.doc.Listings)
	listings[alias] = model.Listing{Time: s.now(), Dropped: dropped}
	s.doc.Listings = listings
}

// NoteAmended records a definition that differs from the last only in what was changed in place.
func (s *State) NoteAmended(index string, definition model.Definition) {
	s.changeGeneration(index, func(g *model.Generation) {
		definition.KeptColumns, definition.Bookkeeping = g.Definition.KeptColumns, g.Definition.Bookkeeping
		g.Definition = definition
	})
}

// Drop retires an alias's generations. Of its indexes, only those with this pipeline's mark are to be deleted.
func (s *State) Drop(alias string, indexes []model.IndexInfo) {
	for _, g := range s.Generations() {
		if g.Alias != alias {
			continue
		}
		s.retire(g.Index(), "the index was dropped")
		if index, exists := FindIndex(indexes, g.Index()); exists && index.Definition == nil {
			s.NoteDeleted(g.Index())
		}
	}
	for _, index := range s.Owned(alias, indexes) {
		if !slices.Contains(s.doc.Retired, index) {
			s.doc.Retired = append(s.doc.Retired, index)
		}
	}
	s.NoteListing(alias, true)
}

// Owned returns those of an alias's indexes that this pipeline created as its generations.
// One that may be a copy counts only if the state knows it or it has the alias, which no clone gets.
func (s *State) Owned(alias string, indexes []model.IndexInfo) (owned []string) {
	for _, index := range indexes {
		if isGeneration(alias, index) && (!index.MayBeCopy || index.HasAlias || s.knows(index.Name)) {
			owned = append(owned, index.Name)
		}
	}
	return owned
}

// EverListed returns every alias that has had a generation, in order.
func (s *State) EverListed() []string { return slices.Sorted(maps.Keys(s.doc.LastNumbers)) }

// Holds reports whether an alias has a generation, or a retired index that is still to be deleted.
func (s *State) Holds(alias string) bool {
	return slices.ContainsFunc(s.doc.Generations, func(g model.Generation) bool { return g.Alias == alias }) ||
		slices.ContainsFunc(s.doc.Retired, func(index string) bool {
			_, numbered := GenerationNumber(alias, index)
			return numbered
		})
}

// OpenSwap finds the open job that is to move an alias.
func (s *State) OpenSwap(alias string) (model.Job, bool) {
	return copyOf(first(s.doc.Jobs, func(j model.Job) bool { return j.Alias == alias && IsOpen(j) && s.traits(j.Kind).MovesAlias }))
}
