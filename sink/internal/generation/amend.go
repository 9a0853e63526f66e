package generation

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Unmet returns the dynamic settings and the aliases of next that the generation's index lacks.
func (m *Manager) Unmet(ctx context.Context, g model.Generation, next model.Definition) (unmet []model.KeyChange, _ error) {
	settings, actual, err := m.unmetSettings(ctx, g, next)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		unmet = append(unmet, model.KeyChange{
			Key: "settings." + strings.TrimPrefix(key, "index."), From: string(actual[key]), To: string(settings[key]), InPlace: true,
		})
	}
	defined, err := DefinedAliases(g.Alias, next)
	if err != nil {
		return nil, err
	}
	index, err := m.engine.OutlineOf(ctx, g.Index())
	if err != nil {
		return nil, err
	}
	for _, name := range defined.Names() {
		if _, has := index.Aliases[name]; !has {
			properties, err := json.Marshal(defined[name])
			if err != nil {
				return nil, err
			}
			unmet = append(unmet, model.KeyChange{Key: "aliases." + name, To: string(properties), InPlace: true})
		}
	}
	return unmet, nil
}

// unmetSettings returns what to put, and what the index has. A setting that next no longer has goes back to its default.
func (m *Manager) unmetSettings(ctx context.Context, g model.Generation, next model.Definition) (unmet, actual rawjson.Object, err error) {
	if unmet, err = engine.FlatSettings(next.Settings); err != nil {
		return nil, nil, model.AtKey(ConfigKey(g.Alias, "settings"), err)
	}
	former, err := engine.FlatSettings(g.Definition.Settings)
	if err != nil {
		return nil, nil, err
	}
	if actual, err = m.engine.ActualSettings(ctx, g.Index()); err != nil {
		return nil, nil, err
	}
	ownDefaults := rawjson.Object{engine.GcDeletes: m.engine.DeleteMemory(), engine.Durability: rawjson.Quoted("request")}
	for key := range former {
		if unmet[key] != nil {
			continue
		}
		unmet[key] = ownDefaults[key]
		if unmet[key] == nil {
			unmet[key] = json.RawMessage("null")
		}
	}
	if expands := unmet.Text("index.auto_expand_replicas"); expands != "" && expands != "false" && expands != "null" {
		delete(unmet, "index.number_of_replicas") // the engine sets it
	}
	maps.DeleteFunc(unmet, func(key string, value json.RawMessage) bool {
		// Told to forget the number of replicas, the engine stores its default.
		reset := key == "index.number_of_replicas" && string(value) == "null" && bytes.Equal(former[key], value)
		return !changes.Dynamic(key) || reset || engine.SettingText(value) == engine.SettingText(actual[key])
	})
	return unmet, actual, nil
}

// Amend gives a live generation the dynamic settings and the aliases of next, and then marks it as built by next.
func (m *Manager) Amend(ctx context.Context, g model.Generation, next model.Definition) error {
	index, _, err := m.OwnIndex(ctx, g)
	if err != nil {
		return err
	}
	settings, _, err := m.unmetSettings(ctx, g, next)
	if err == nil && len(settings) > 0 {
		err = m.engine.PutSettings(ctx, g.Index(), settings)
	}
	if err != nil {
		return cmp.Or(refusalOf(err, g.Alias, "settings"), rest.Wrap(err, "change the settings of %s", g.Index()))
	}
	if err := m.amendAliases(ctx, g, index.Aliases, next); err != nil {
		return err
	}
	g.Definition = next
	return m.StoreDefinition(ctx, g)
}

// StoreDefinition puts a generation's definition in its index's mark, unless it is there. It also adds
// the index's name, unless the generation has no role: one that the state does not know may be a copy.
func (m *Manager) StoreDefinition(ctx context.Context, g model.Generation) error {
	index, mark, err := m.OwnIndex(ctx, g)
	if err != nil {
		return err
	}
	stored, err := json.Marshal(g.Definition)
	was := *mark
	mark.Definition = string(stored)
	if g.Role != "" {
		mark.Index = g.Index()
	}
	if err != nil || *mark == was {
		return err
	}
	return rest.Wrap(m.putMark(ctx, g.Index(), index, mark), "store the definition in %s", g.Index())
}

func (m *Manager) amendAliases(ctx context.Context, g model.Generation, actual engine.AliasSet, next model.Definition) error {
	former, err := DefinedAliases(g.Alias, g.Definition)
	if err != nil {
		return err
	}
	defined, err := DefinedAliases(g.Alias, next)
	if err != nil {
		return err
	}
	var actions []engine.AliasAction
	for _, name := range former.Names() {
		if _, has := actual[name]; has && defined[name] == nil {
			actions = append(actions, engine.RemoveAlias(g.Index(), name))
		}
	}
	for _, name := range defined.Names() {
		actions = append(actions, engine.AddAlias(g.Index(), name, defined[name]))
	}
	if len(actions) == 0 {
		return nil
	}
	err = m.engine.UpdateAliases(ctx, actions)
	return cmp.Or(refusalOf(err, g.Alias, "aliases"), rest.Wrap(err, "change the aliases of %s", g.Index()))
}

// StoreDatabases implements model.IndexManager.
func (m *Manager) StoreDatabases(ctx context.Context, g model.Generation, record model.Databases) error {
	index, mark, err := m.OwnIndex(ctx, g)
	if err != nil {
		return err
	}
	stored, err := json.Marshal(record)
	if err != nil || string(stored) == mark.Databases {
		return err
	}
	mark.Databases = string(stored)
	return rest.Wrap(m.putMark(ctx, g.Index(), index, mark), "store in %s which databases it comes from", g.Index())
}

// putMark replaces the mark of an index, and keeps the user's keys of _meta.
func (m *Manager) putMark(ctx context.Context, name string, index engine.Outline, mark *format.Mark) error {
	marked, err := mark.AddTo(index.Mappings.Meta)
	if err != nil {
		return err
	}
	return m.engine.PutMapping(ctx, name, mapping.Mapping{Parameters: rawjson.Object{"_meta": marked}})
}

// FixSettings undoes the settings of generations that can lose documents, unless
// their definitions ask for them. It returns the indexes that may have lost some already.
func (m *Manager) FixSettings(ctx context.Context, generations ...model.Generation) (lossy []string, _ error) {
	families, err := m.families(ctx, aliasesOf(generations))
	if err != nil {
		return nil, err
	}
	onOpenSearch := map[string]rawjson.Object{}
	for _, g := range generations {
		own, err := engine.FlatSettings(g.Definition.Settings)
		if err != nil {
			return lossy, err
		}
		index := families[g.Alias].Outlines[g.Index()] // the leader notices elsewhere that one is missing
		if index.OnOpenSearch() {
			onOpenSearch[g.Index()] = own
		}
		corrections := index.Settings.Index.Corrections(own)
		corrected, err := m.engine.Correct(ctx, g.Index(), corrections)
		if err != nil {
			return lossy, err
		}
		if corrected && corrections[engine.Durability] != nil {
			lossy = append(lossy, g.Index())
		}
	}
	if len(onOpenSearch) == 0 {
		return lossy, nil
	}
	// The state index is covered too, since a policy attaches itself some time after an index is created.
	return lossy, errors.Join(m.engine.DetachPolicies(ctx, onOpenSearch), m.engine.DetachPolicies(ctx, map[string]rawjson.Object{m.pipeline.StateIndex(): nil}))
}
