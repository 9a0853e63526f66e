package generation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/document"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/format"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// PointAlias implements model.IndexManager. The definition's aliases, and the others
// of the generation that had the alias, move in the same request.
func (m *Manager) PointAlias(ctx context.Context, g model.Generation, replace bool) error {
	f, err := m.Family(ctx, g.Alias)
	if err != nil {
		return err
	}
	if f.Marks[g.Index()] == nil {
		return fmt.Errorf("cannot point %s at %s: that index was deleted", g.Alias, g.Index())
	}
	var actions []engine.AliasAction
	for _, index := range f.names() {
		switch {
		case index == g.Alias && replace:
			actions = append(actions, engine.AliasAction{RemoveIndex: rawjson.Object{"index": rawjson.Quoted(index)}})
		case index == g.Alias:
			return model.Misconfigured("indexes."+g.Alias, "an index has that name; take it over with `tidemark rebuild %s --adopt`", g.Alias)
		case f.has(index, g.Alias) && index != g.Index():
			actions = append(actions, engine.RemoveAlias(index, g.Alias))
		}
	}
	defined, err := DefinedAliases(g.Alias, g.Definition)
	if err != nil {
		return err
	}
	main, err := hidingExpired(rawjson.Object{}, g.Definition)
	if err != nil {
		return err
	}
	actions = append(actions, engine.AddAlias(g.Index(), g.Alias, main))
	// The definitions alone say where their aliases lead, so none of those is carried over.
	settled, err := f.definedByLive()
	if err != nil {
		return err
	}
	maps.Copy(settled, defined)
	for _, alias := range settled.Names() {
		actions = append(actions, f.takeOffSuperseded(alias, g.Index())...)
		if properties, wanted := defined[alias]; wanted {
			actions = append(actions, engine.AddAlias(g.Index(), alias, properties))
		}
	}
	others, err := f.carryTo(g.Index(), settled)
	if err != nil {
		return err
	}
	err = m.engine.UpdateAliases(ctx, slices.Concat(actions, others))
	if len(others) > 0 && rest.HasStatus(err, http.StatusForbidden) {
		m.engine.Log.Warn("cannot move the generation's other aliases; move them by hand, and grant the index privilege manage on their names", "index", g.Index(), "error", err)
		err = m.engine.UpdateAliases(ctx, actions)
	}
	if refused := rest.Refusal(err); refused != nil {
		return model.Misconfigured("indexes."+g.Alias, "the cluster refuses the alias: %s", refused.Text)
	}
	return rest.Wrap(err, "point %s at %s", g.Alias, g.Index())
}

// FixAliases leaves on the live generation alone each alias that leads to
// several generations, where a search would find every row twice.
func (m *Manager) FixAliases(ctx context.Context, live ...model.Generation) error {
	families, err := m.families(ctx, aliasesOf(live))
	if err != nil {
		return err
	}
	for _, g := range live {
		if err := m.fixAliases(ctx, families[g.Alias], g); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) fixAliases(ctx context.Context, f Family, live model.Generation) error {
	if !f.has(live.Index(), live.Alias) {
		return nil
	}
	var actions []engine.AliasAction
	for alias, holders := range f.Doubled() {
		for _, index := range holders {
			if index != live.Index() {
				actions = append(actions, engine.RemoveAlias(index, alias))
			}
		}
		if !f.has(live.Index(), alias) {
			actions = append(actions, engine.AddAlias(live.Index(), alias, f.Outlines[holders[0]].Aliases[alias]))
		}
	}
	return m.engine.TidyAliases(ctx, actions)
}

// yieldingAliases overrides a template's alias that has a write index already.
// The engine would refuse to create a second one.
func (m *Manager) yieldingAliases(ctx context.Context, alias string) (engine.AliasSet, error) {
	f, err := m.Family(ctx, alias)
	if err != nil {
		return nil, err
	}
	defined, err := f.definedByLive()
	yielding := engine.AliasSet{}
	for index := range f.Marks {
		for name, properties := range f.Outlines[index].Aliases {
			if properties.Text("is_write_index") == "true" && defined[name] == nil {
				yielding[name] = rawjson.Object{"is_write_index": json.RawMessage("false")}
			}
		}
	}
	return yielding, err
}

// carryTo returns the actions that give the next live generation the other
// aliases: those set aside at its creation, its own, and the live one's.
func (f Family) carryTo(next string, except engine.AliasSet) (actions []engine.AliasAction, err error) {
	carried := engine.AliasSet{}
	if setAside := f.Marks[next].Aliases; setAside != "" {
		if err := json.Unmarshal([]byte(setAside), &carried); err != nil {
			return nil, format.DamagedMark(next, err)
		}
	}
	maps.Copy(carried, f.Outlines[next].Aliases)
	for _, index := range f.names() {
		if index != next && f.Marks[index] != nil && f.has(index, f.alias) {
			maps.Copy(carried, f.Outlines[index].Aliases)
		}
	}
	delete(carried, f.alias)
	for _, alias := range carried.Names() {
		if _, excepted := except[alias]; !excepted {
			actions = append(append(actions, f.takeOffSuperseded(alias, next)...), engine.AddAlias(next, alias, carried[alias]))
		}
	}
	return actions, nil
}

func (f Family) takeOffSuperseded(alias, next string) (actions []engine.AliasAction) {
	for _, index := range f.names() {
		superseded := f.Marks[index] != nil || f.has(index, f.alias)
		if index != next && superseded && f.has(index, alias) {
			actions = append(actions, engine.RemoveAlias(index, alias))
		}
	}
	return actions
}

// definedByLive returns the aliases in the definition of the generation that has the main alias.
func (f Family) definedByLive() (engine.AliasSet, error) {
	for index, mark := range f.Marks {
		if f.has(index, f.alias) {
			definition, err := mark.DecodeDefinition(index)
			if err != nil {
				return nil, err
			}
			return DefinedAliases(f.alias, definition)
		}
	}
	return engine.AliasSet{}, nil
}

// Doubled returns the aliases that lead to several generations, with those generations. A copy
// counts only if it has come back with the main alias.
func (f Family) Doubled() map[string][]string {
	holders := map[string][]string{}
	for _, index := range f.names() {
		cameBack := f.copies[index] && f.has(index, f.alias)
		if f.Marks[index] == nil && !cameBack {
			continue
		}
		for alias := range f.Outlines[index].Aliases {
			holders[alias] = append(holders[alias], index)
		}
	}
	maps.DeleteFunc(holders, func(_ string, indexes []string) bool { return len(indexes) < 2 })
	return holders
}

var aliasKeys = []string{"filter", "routing", "index_routing", "search_routing", "is_hidden", "is_write_index"}

// DefinedAliases returns a definition's further aliases as the engine is to have them. None is nil.
func DefinedAliases(alias string, definition model.Definition) (_ engine.AliasSet, err error) {
	key, defined := ConfigKey(alias, "aliases"), engine.AliasSet{}
	if len(definition.Aliases) > 0 && json.Unmarshal(definition.Aliases, &defined) != nil {
		return nil, model.Misconfigured(key, "it and each alias in it must be an object, as in {on_sale: {filter: {term: {sale: true}}}}")
	}
	for _, name := range defined.Names() {
		if problem := engine.NameProblem(name); problem != "" {
			return nil, model.Misconfigured(key, "%q cannot name an alias: %s", name, problem)
		}
		if name == alias || IsGeneration(alias, name) {
			return nil, model.Misconfigured(key, "%q is the name of the index or of one of its generations; choose another", name)
		}
		properties := rawjson.Object{}
		for property, value := range defined[name] {
			if !slices.Contains(aliasKeys, property) {
				return nil, model.Misconfigured(key, "%s has the unknown key %q; an alias takes %s", name, property, strings.Join(aliasKeys, ", "))
			}
			properties[property] = value
		}
		if defined[name], err = hidingExpired(properties, definition); err != nil {
			return nil, err
		}
	}
	return defined, nil
}

// hidingExpired narrows an alias's filter to the documents that have not expired.
func hidingExpired(properties rawjson.Object, definition model.Definition) (rawjson.Object, error) {
	if definition.ExpiresAt == "" {
		return properties, nil
	}
	filter, err := json.Marshal(document.Unexpired(definition.ExpiresAt))
	if own := properties["filter"]; own != nil {
		filter = fmt.Appendf(nil, `{"bool":{"filter":[%s,%s]}}`, own, filter)
	}
	properties["filter"] = filter
	return properties, err
}

// rehearseAliases has the engine validate the filters, which it would otherwise first see after a whole load.
func (m *Manager) rehearseAliases(ctx context.Context, alias string, definition model.Definition, b engine.Blueprint) (err error) {
	if b.Aliases, err = DefinedAliases(alias, definition); err != nil || len(b.Aliases) == 0 {
		return err
	}
	err = m.engine.Rehearse(ctx, b)
	return cmp.Or(refusalOf(err, alias, "aliases"), err)
}
