package state

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// Surprises are the indexes that are not as the state had them.
type Surprises struct {
	// TakenOver has the alias, Unknown does not, and the state knew of neither.
	TakenOver, Unknown []string
	Deleted, Restored  []string
}

// Align corrects the state where the cluster says otherwise. What exists comes
// first: an old state may miss a live index that has been succeeded since.
func (s *State) Align(alias string, indexes []model.IndexInfo) (found Surprises) {
	holder, _ := s.AliasHolder(alias, indexes)
	for _, index := range indexes {
		number, numbered := GenerationNumber(alias, index.Name)
		if !numbered {
			continue
		}
		s.noteNumber(alias, number)
		if index.Definition == nil || slices.Contains(s.doc.Retired, index.Name) {
			continue
		}
		switch known := s.generation(index.Name); {
		case known == nil && index.Name == holder.Name:
			// With no shape it is reconciled.
			s.doc.Generations = append(s.doc.Generations, model.Generation{Alias: alias, Number: number, Definition: *index.Definition, Identity: index.Identity, Filled: true})
			s.Promote(index.Name)
			s.doubt(s.generation(index.Name))
			found.TakenOver = append(found.TakenOver, index.Name)
		case known == nil:
			found.Unknown = append(found.Unknown, index.Name)
		case index.Name == holder.Name && known.Role != model.Live:
			s.Promote(index.Name)
		}
	}
	for _, g := range s.Generations() {
		if g.Alias != alias {
			continue
		}
		switch index, exists := FindIndex(indexes, g.Index()); {
		case g.Identity == "" && (!exists || index.Definition != nil): // yet to be created
		case index.Definition == nil:
			s.noteLost(g)
			found.Deleted = append(found.Deleted, g.Index())
		case index.Identity != g.Identity:
			s.NoteCreated(g.Index(), index.Identity)
			s.RequestReconcile(g.Index(), "the index was restored from a backup")
			found.Restored = append(found.Restored, g.Index())
		}
	}
	return found
}

// AliasHolder finds the generation that has the alias, whether or not the state knows it. A snapshot
// brings an index back with its aliases, so several may have it; only one of those is to keep it.
func (s *State) AliasHolder(alias string, indexes []model.IndexInfo) (model.IndexInfo, bool) {
	holders := slices.DeleteFunc(slices.Clone(indexes), func(index model.IndexInfo) bool {
		return !index.HasAlias || !isGeneration(alias, index) || slices.Contains(s.doc.Retired, index.Name)
	})
	if len(holders) == 0 {
		return model.IndexInfo{}, false
	}
	return slices.MaxFunc(holders, func(a, b model.IndexInfo) int {
		numberA, _ := GenerationNumber(alias, a.Name)
		numberB, _ := GenerationNumber(alias, b.Name)
		return cmp.Or(cmp.Compare(s.claimOf(alias, a), s.claimOf(alias, b)), cmp.Compare(numberA, numberB))
	}), true
}

// claim ranks the generations that have one alias.
type claim int

const (
	retiredEarlier claim = iota
	restoredSince
	// newerThanState follows a restore of the state itself.
	newerThanState
	// unrestoredOther has not been replaced, so it got the alias by a swap or by hand.
	unrestoredOther
	unrestoredLive
)

func (s *State) claimOf(alias string, index model.IndexInfo) claim {
	number, _ := GenerationNumber(alias, index.Name)
	switch known := s.generation(index.Name); {
	case known == nil && number > s.doc.LastNumbers[alias]:
		return newerThanState
	case known == nil:
		return retiredEarlier
	case known.Identity != index.Identity:
		return restoredSince
	case known.Role != model.Live:
		return unrestoredOther
	}
	return unrestoredLive
}

// Duplicates returns the generations and their copies that have the alias as well as live.
func Duplicates(indexes []model.IndexInfo, live string) (others []string) {
	if !HasAlias(indexes, live) {
		return nil
	}
	for _, index := range indexes {
		if index.Name != live && index.HasAlias && (index.Definition != nil || index.Copy) {
			others = append(others, index.Name)
		}
	}
	return others
}

// isGeneration reports whether an index has this pipeline's mark and the name of one of the alias's generations.
func isGeneration(alias string, index model.IndexInfo) bool {
	_, numbered := GenerationNumber(alias, index.Name)
	return numbered && index.Definition != nil
}

func (s *State) knows(index string) bool {
	return s.generation(index) != nil || slices.Contains(s.doc.Retired, index)
}

func (s *State) noteLost(g model.Generation) {
	s.retire(g.Index(), "its index was deleted or replaced")
	if g.Identity == "" {
		s.NoteDeleted(g.Index()) // it may never have been ours
	}
	if g.Role == model.Live && g.Suspended == "" {
		s.AddLive(g.Alias, g.Definition, g.Index()+" was deleted")
	}
}

// GenerationNumber reads the number in the name of one of an alias's generations.
func GenerationNumber(alias, index string) (int, bool) {
	number, err := strconv.Atoi(strings.TrimPrefix(index, alias+"-"))
	return number, err == nil && number > 0 && model.Generation{Alias: alias, Number: number}.Index() == index
}

// FindIndex picks an index by its name.
func FindIndex(indexes []model.IndexInfo, name string) (model.IndexInfo, bool) {
	return copyOf(first(indexes, func(index model.IndexInfo) bool { return index.Name == name }))
}

// HasAlias reports whether the index of that name exists and has its alias.
func HasAlias(indexes []model.IndexInfo, name string) bool {
	index, _ := FindIndex(indexes, name)
	return index.HasAlias
}

// CheckNameIsOurs fails if an index that answers to the alias is not one of ours.
func (s *State) CheckNameIsOurs(alias string, indexes []model.IndexInfo) error {
	foreign := s.ForeignHolder(alias, indexes)
	if foreign == "" {
		return nil
	}
	return model.Misconfigured("indexes."+alias, "the name is taken by index %q, which this Tidemark pipeline did not create and will not touch; "+
		"choose another name, or take it over with `tidemark rebuild %s --adopt`", foreign, alias)
}

// ForeignHolder returns an index that answers to the alias and is not one of ours, or "".
func (s *State) ForeignHolder(alias string, indexes []model.IndexInfo) string {
	holder, _ := s.AliasHolder(alias, indexes)
	duplicates := Duplicates(indexes, holder.Name)
	for _, index := range indexes {
		ours := s.knows(index.Name) || index.Name == holder.Name || slices.Contains(duplicates, index.Name)
		if (index.Name == alias || index.HasAlias) && !ours {
			return index.Name
		}
	}
	return ""
}

// NoteAliasTaken records which index has the alias in place of its live generation, or with "" that none has.
func (s *State) NoteAliasTaken(alias, foreign string) {
	if live := s.withRole(alias, model.Live); live != nil {
		live.AliasTakenBy = foreign
	}
}
