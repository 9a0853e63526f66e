package generation

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Family is the indexes that have an alias, its name, or that of one of its generations.
type Family struct {
	alias    string
	Outlines map[string]engine.Outline
	// Marks has the generations that this pipeline created.
	Marks map[string]*format.Mark
	// copies has the user's clones of generations, and those restored under another name.
	copies map[string]bool
}

func (f Family) names() []string { return slices.Sorted(maps.Keys(f.Outlines)) }

func (f Family) has(index, alias string) bool {
	_, has := f.Outlines[index].Aliases[alias]
	return has
}

// Family looks up the indexes of an alias, and tells which of them this pipeline created.
func (m *Manager) Family(ctx context.Context, alias string) (Family, error) {
	if problem := engine.NameProblem(alias); problem != "" {
		return Family{}, model.Misconfigured("indexes."+alias, "this cannot name an index: %s", problem)
	}
	// Not ignore_unavailable: it would show an index that we may not see as deleted.
	found, err := m.engine.Outlines(ctx, alias, alias+"-*")
	if rest.HasCause(err, rest.IndexNotFound) {
		found, err = m.engine.Outlines(ctx, alias+"-*")
	}
	if err != nil {
		return Family{}, rest.Wrap(err, "look up %s", alias)
	}
	return m.familyAmong(alias, found)
}

// families is Family for many aliases. As a rule it takes one request, however many they are.
func (m *Manager) families(ctx context.Context, aliases []string) (map[string]Family, error) {
	found, err := m.outlinesByAlias(ctx, aliases)
	if err != nil {
		return nil, err
	}
	families := make(map[string]Family, len(aliases))
	for _, alias := range aliases {
		// A pattern passes over what we may not see, so only a name shows that there is nothing.
		if len(found[alias]) == 0 {
			families[alias], err = m.Family(ctx, alias)
		} else {
			families[alias], err = m.familyAmong(alias, found[alias])
		}
		if err != nil {
			return nil, err
		}
	}
	return families, nil
}

// outlinesByAlias leaves out the aliases that must be looked up alone.
func (m *Manager) outlinesByAlias(ctx context.Context, aliases []string) (map[string]map[string]engine.Outline, error) {
	byAlias := map[string]map[string]engine.Outline{}
	if len(aliases) < 2 {
		return byAlias, nil
	}
	found, err := m.engine.Outlines(ctx, rest.Covering(aliases)...)
	if rest.HasStatus(err, http.StatusForbidden) { // a stranger's index with a metadata block may match too
		for _, half := range halves(aliases) {
			part, err := m.outlinesByAlias(ctx, half)
			if err != nil {
				return nil, err
			}
			maps.Copy(byAlias, part)
		}
		return byAlias, nil
	} else if err != nil {
		return nil, rest.Wrap(err, "look up the indexes")
	}
	for _, alias := range aliases {
		byAlias[alias] = map[string]engine.Outline{}
	}
	for name, index := range found {
		for _, alias := range append(index.Aliases.Names(), name, name[:max(0, strings.LastIndex(name, "-"))]) {
			if own := byAlias[alias]; own != nil {
				own[name] = index
			}
		}
	}
	return byAlias, nil
}

// familyAmong takes found over, and drops the indexes that are not the alias's.
func (m *Manager) familyAmong(alias string, found map[string]engine.Outline) (Family, error) {
	f := Family{alias: alias, Outlines: found, Marks: map[string]*format.Mark{}, copies: map[string]bool{}}
	for name, index := range found {
		if name != alias && !f.has(name, alias) && !IsGeneration(alias, name) {
			delete(found, name)
			continue
		}
		f.copies[name] = m.pipeline.IsCopy(name, index.Mappings.Meta)
		mark, err := m.pipeline.MarkOf(name, index.Mappings.Meta)
		if err != nil {
			return Family{}, err
		}
		if mark != nil && mark.Definition != "" {
			f.Marks[name] = mark
		}
	}
	return f, nil
}

// aliasesOf returns each of the generations' aliases once, in order.
func aliasesOf(generations []model.Generation) []string {
	aliases := lists.Map(generations, func(g model.Generation) string { return g.Alias })
	slices.Sort(aliases)
	return slices.Compact(aliases)
}

func IsGeneration(alias, index string) bool {
	number, err := strconv.Atoi(strings.TrimPrefix(index, alias+"-"))
	return err == nil && number > 0 && model.Generation{Alias: alias, Number: number}.Index() == index
}

// Describe implements model.IndexInspector.
func (m *Manager) Describe(ctx context.Context, alias string) ([]model.IndexInfo, error) {
	f, err := m.Family(ctx, alias)
	if err != nil {
		return nil, err
	}
	return m.describe(f)
}

// DescribeAll implements model.IndexInspector.
func (m *Manager) DescribeAll(ctx context.Context, aliases []string) (map[string][]model.IndexInfo, error) {
	families, err := m.families(ctx, aliases)
	if err != nil {
		return nil, err
	}
	described := make(map[string][]model.IndexInfo, len(families))
	for alias, f := range families {
		described[alias], err = m.describe(f)
		if err != nil {
			return nil, err
		}
	}
	return described, nil
}

func (m *Manager) describe(f Family) ([]model.IndexInfo, error) {
	alias := f.alias
	var indexes []model.IndexInfo
	for _, name := range f.names() {
		index := f.Outlines[name]
		info := model.IndexInfo{Name: name, Identity: index.Identity(), HasAlias: f.has(name, alias), Copy: f.copies[name], OtherPipeline: m.pipeline.BelongsToAnother(index.Mappings.Meta)}
		if mark := f.Marks[name]; mark != nil {
			if err := m.pipeline.ReadMark(alias, mark, &info); err != nil {
				return nil, err
			}
		}
		indexes = append(indexes, info)
	}
	return indexes, nil
}

// OwnIndex returns the outline and mark of a generation, which must be ours.
func (m *Manager) OwnIndex(ctx context.Context, g model.Generation) (engine.Outline, *format.Mark, error) {
	found, err := m.engine.Outlines(ctx, g.Index())
	if err != nil {
		return engine.Outline{}, nil, rest.Wrap(err, "look up %s", g.Index())
	}
	index := found[g.Index()]
	mark, err := m.pipeline.MarkOf(g.Index(), index.Mappings.Meta)
	switch {
	case mark != nil || err != nil:
	case g.Identity != "":
		// A write brought it back after it was deleted, which the leader is about to notice.
		err = fmt.Errorf("index %s is no longer the one that the pipeline created", g.Index())
	default:
		err = model.Misconfigured("indexes."+g.Alias, "index %q exists, and this pipeline did not create it; delete it or choose another name", g.Index())
	}
	return index, mark, err
}
