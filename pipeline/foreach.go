package pipeline

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// Named returns, in order, the indexes that a name stands for: the index itself, or those of a pattern of for_each.
func (n *Node) Named(name string) ([]string, error) {
	listed := *n.listed.Load()
	named := lists.Filter(slices.Sorted(maps.Keys(listed)), func(alias string) bool {
		return alias == name || name != "" && listed[alias].ForEach.Pattern == name
	})
	if len(named) == 0 {
		return nil, noSuchIndex(name, listed)
	}
	return named, nil
}

func noSuchIndex(name string, listed map[string]model.Definition) error {
	names := map[string]bool{}
	for alias, d := range listed {
		if d.ForEach.Pattern == "" {
			names[alias] = true
		} else {
			names[d.ForEach.Pattern] = true
		}
	}
	if names[name] {
		return model.Misconfigured("", "%s stands for several indexes; name one of them, which `tidemark status '%[1]s'` lists", name)
	}
	return model.Misconfigured("", "there is no index %q in the configuration; it has: %s", name, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
}

// Served returns the definition of each live generation, by alias.
func (n *Node) Served(ctx context.Context) (map[string]model.Definition, error) {
	doc, _, err := n.options.Store.State().Load(ctx)
	served := map[string]model.Definition{}
	for _, g := range doc.Generations {
		if g.Role == model.Live {
			served[g.Alias] = g.Definition
		}
	}
	return served, err
}

// Selected is the configuration's indexes as the selects of for_each gave them at one time, or else why they did not.
type Selected struct {
	Began   time.Time
	Indexes map[string]model.Definition
	Err     error
}

// NoteSelected gives Status the latest result to compare the node's indexes with.
func (n *Node) NoteSelected(selected Selected) { n.selected.Store(&selected) }

// withEntryCauses adds a cause for each pattern or index whose select now has other rows.
func (n *Node) withEntryCauses(causes []Cause, s *state.State, listed map[string]model.Definition) []Cause {
	selected := n.selected.Load()
	if selected == nil || slices.ContainsFunc(slices.Collect(maps.Values(s.Document().Listings)), func(l model.Listing) bool { return l.Time.After(selected.Began) }) {
		return causes // what was applied since may be newer
	}
	if selected.Err != nil {
		causes = append(causes, cause.New(cause.EntriesUnknown, time.Time{}, "the select of a for_each cannot be used: "+selected.Err.Error(),
			"fix that; the indexes keep the entries that were applied"))
	} else {
		causes = append(causes, entryChanges(listed, selected.Indexes)...)
	}
	cause.Sort(causes)
	return causes
}

func entryChanges(listed, selected map[string]model.Definition) (causes []Cause) {
	type difference struct{ added, changed, gone []string }
	differences := map[string]difference{}
	either := maps.Clone(listed)
	maps.Copy(either, selected)
	for _, alias := range slices.Sorted(maps.Keys(either)) {
		was, wasListed := listed[alias]
		now, isSelected := selected[alias]
		origin := either[alias].ForEach
		name := origin.Pattern
		if name == "" {
			name = alias
		}
		d := differences[name]
		switch {
		case !wasListed && origin.Select != "":
			d.added = append(d.added, alias)
		case !isSelected && origin.Select != "":
			d.gone = append(d.gone, alias)
		case wasListed && isSelected && origin.Selected() && !reflect.DeepEqual(was.ForEach, now.ForEach):
			d.changed = append(d.changed, alias)
		default:
			continue
		}
		differences[name] = d
	}
	for _, name := range slices.Sorted(maps.Keys(differences)) {
		d, next := differences[name], "see `tidemark plan`, then run `tidemark apply`"
		if d.gone != nil {
			next += "; what has gone is kept until `tidemark apply --prune`"
		}
		parts := slices.Concat(few("new: ", d.added), few("other rows for ", d.changed), few("gone: ", d.gone))
		causes = append(causes, cause.New(cause.EntriesChanged, time.Time{}, "the result of the for_each of "+name+" has changed ("+strings.Join(parts, "; ")+")", next))
	}
	return causes
}

// few lists some names after a heading and counts the rest, or returns nothing for none.
func few(heading string, names []string) []string {
	const shown = 5
	if len(names) == 0 {
		return nil
	}
	text := heading + strings.Join(names[:min(len(names), shown)], ", ")
	if len(names) > shown {
		text += fmt.Sprintf(" and %d more", len(names)-shown)
	}
	return []string{text}
}
