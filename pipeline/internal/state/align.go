package state

import (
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
	for _, index := range indexes {
		number, numbered := GenerationNumber(alias, index.Name)
		if !numbered {
			continue
		}
		s.noteNumber(alias, number)
		if index.Definition == nil || slices.Contains(s.doc.Retired, index.Name) {
			continue
		}
		live, _ := s.Live(alias)
		switch known := s.generation(index.Name); {
		case known == nil && index.HasAlias:
			// With no shape it is reconciled.
			s.doc.Generations = append(s.doc.Generations, model.Generation{Alias: alias, Number: number, Definition: *index.Definition, Identity: index.Identity, Filled: true})
			s.Promote(index.Name)
			found.TakenOver = append(found.TakenOver, index.Name)
		case known == nil:
			found.Unknown = append(found.Unknown, index.Name)
		case index.HasAlias && known.Role != model.Live && !HasAlias(indexes, live.Index()):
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
	for _, index := range indexes {
		if (index.Name == alias || index.HasAlias) && s.generation(index.Name) == nil && !slices.Contains(s.doc.Retired, index.Name) {
			return model.Misconfigured("indexes."+alias, "the name is taken by index %q, which this Tidemark pipeline did not create and will not touch; "+
				"choose another name, or take it over with `tidemark rebuild %s --adopt`", index.Name, alias)
		}
	}
	return nil
}
