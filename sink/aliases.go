package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

// aliasSet holds aliases by name, each with its filter, routing and flags.
type aliasSet map[string]object

func (s aliasSet) names() []string { return slices.Sorted(maps.Keys(s)) }

type aliasAction struct {
	Add         object `json:"add,omitempty"`
	Remove      object `json:"remove,omitempty"`
	RemoveIndex object `json:"remove_index,omitempty"`
}

func addAlias(index, alias string, properties object) aliasAction {
	add := object{"index": quoted(index), "alias": quoted(alias)}
	maps.Copy(add, properties)
	return aliasAction{Add: add}
}

func removeAlias(index, alias string) aliasAction {
	return aliasAction{Remove: object{"index": quoted(index), "alias": quoted(alias)}}
}

func (c *Client) updateAliases(ctx context.Context, actions []aliasAction) error {
	body, err := jsonBody(map[string][]aliasAction{"actions": actions})
	if err != nil {
		return err
	}
	return c.change(ctx, esapi.IndicesUpdateAliasesRequest{Body: body, Timeout: c.serverWait()})
}

// PointAlias implements model.Cluster. The definition's aliases, and the others
// of the generation that had the alias, move in the same request.
func (c *Client) PointAlias(ctx context.Context, g model.Generation, replace bool) error {
	f, err := c.family(ctx, g.Alias)
	if err != nil {
		return err
	}
	if f.marks[g.Index()] == nil {
		return fmt.Errorf("cannot point %s at %s: that index was deleted", g.Alias, g.Index())
	}
	var actions []aliasAction
	for _, index := range f.names() {
		switch {
		case index == g.Alias && replace:
			actions = append(actions, aliasAction{RemoveIndex: object{"index": quoted(index)}})
		case index == g.Alias:
			return model.Misconfigured("indexes."+g.Alias, "an index has that name; take it over with `tidemark rebuild %s --adopt`", g.Alias)
		case f.has(index, g.Alias) && index != g.Index():
			actions = append(actions, removeAlias(index, g.Alias))
		}
	}
	defined, err := definedAliases(g.Alias, g.Definition)
	if err != nil {
		return err
	}
	main, err := hidingExpired(object{}, g.Definition)
	if err != nil {
		return err
	}
	actions = append(actions, addAlias(g.Index(), g.Alias, main))
	// The definitions alone say where their aliases lead, so none of those is carried over.
	settled, err := f.definedByLive()
	if err != nil {
		return err
	}
	maps.Copy(settled, defined)
	for _, alias := range settled.names() {
		actions = append(actions, f.takeOffSuperseded(alias, g.Index())...)
		if properties, wanted := defined[alias]; wanted {
			actions = append(actions, addAlias(g.Index(), alias, properties))
		}
	}
	others, err := f.carryTo(g.Index(), settled)
	if err != nil {
		return err
	}
	err = c.updateAliases(ctx, slices.Concat(actions, others))
	if len(others) > 0 && hasStatus(err, http.StatusForbidden) {
		c.log.Warn("cannot move the generation's other aliases; move them by hand, and grant the index privilege manage on their names", "index", g.Index(), "error", err)
		err = c.updateAliases(ctx, actions)
	}
	if refused := refusal(err); refused != nil {
		return model.Misconfigured("indexes."+g.Alias, "the cluster refuses the alias: %s", refused.text)
	}
	return wrap(err, "point %s at %s", g.Alias, g.Index())
}

// family is the indexes that have an alias, its name, or that of one of its generations.
type family struct {
	alias    string
	outlines map[string]outline
	// marks has the generations that this pipeline created.
	marks map[string]*mark
	// copies has the user's clones of generations, and those restored under another name.
	copies map[string]bool
}

func (c *Client) family(ctx context.Context, alias string) (family, error) {
	if problem := nameProblem(alias); problem != "" {
		return family{}, model.Misconfigured("indexes."+alias, "this cannot name an index: %s", problem)
	}
	// Not ignore_unavailable: it would show an index that we may not see as deleted.
	found, err := c.outlines(ctx, alias, alias+"-*")
	if hasCause(err, indexNotFound) {
		found, err = c.outlines(ctx, alias+"-*")
	}
	if err != nil {
		return family{}, wrap(err, "look up %s", alias)
	}
	f := family{alias: alias, outlines: found, marks: map[string]*mark{}, copies: map[string]bool{}}
	for name, index := range found {
		if name != alias && !f.has(name, alias) && !isGeneration(alias, name) {
			delete(found, name)
			continue
		}
		f.copies[name] = c.isCopy(name, index.Mappings.Meta)
		m, err := c.markOf(name, index.Mappings.Meta)
		if err != nil {
			return family{}, err
		}
		if m != nil && m.Definition != "" {
			f.marks[name] = m
		}
	}
	return f, nil
}

func (f family) names() []string { return slices.Sorted(maps.Keys(f.outlines)) }

func (f family) has(index, alias string) bool {
	_, has := f.outlines[index].Aliases[alias]
	return has
}

// carryTo returns the actions that give the next live generation the other
// aliases: those set aside at its creation, its own, and the live one's.
func (f family) carryTo(next string, except aliasSet) (actions []aliasAction, err error) {
	carried := aliasSet{}
	if setAside := f.marks[next].Aliases; setAside != "" {
		if err := json.Unmarshal([]byte(setAside), &carried); err != nil {
			return nil, damagedMark(next, err)
		}
	}
	maps.Copy(carried, f.outlines[next].Aliases)
	for _, index := range f.names() {
		if index != next && f.marks[index] != nil && f.has(index, f.alias) {
			maps.Copy(carried, f.outlines[index].Aliases)
		}
	}
	delete(carried, f.alias)
	for _, alias := range carried.names() {
		if _, excepted := except[alias]; !excepted {
			actions = append(append(actions, f.takeOffSuperseded(alias, next)...), addAlias(next, alias, carried[alias]))
		}
	}
	return actions, nil
}

func (f family) takeOffSuperseded(alias, next string) (actions []aliasAction) {
	for _, index := range f.names() {
		superseded := f.marks[index] != nil || f.has(index, f.alias)
		if index != next && superseded && f.has(index, alias) {
			actions = append(actions, removeAlias(index, alias))
		}
	}
	return actions
}

// definedByLive returns the aliases in the definition of the generation that has the main alias.
func (f family) definedByLive() (aliasSet, error) {
	for index, m := range f.marks {
		if f.has(index, f.alias) {
			definition, err := definitionOf(index, m)
			if err != nil {
				return nil, err
			}
			return definedAliases(f.alias, *definition)
		}
	}
	return aliasSet{}, nil
}

// doubled returns the aliases that lead to several generations, with those generations. A copy
// counts only if it has come back with the main alias.
func (f family) doubled() map[string][]string {
	holders := map[string][]string{}
	for _, index := range f.names() {
		cameBack := f.copies[index] && f.has(index, f.alias)
		if f.marks[index] == nil && !cameBack {
			continue
		}
		for alias := range f.outlines[index].Aliases {
			holders[alias] = append(holders[alias], index)
		}
	}
	maps.DeleteFunc(holders, func(_ string, indexes []string) bool { return len(indexes) < 2 })
	return holders
}

// FixAliases leaves on the live generation alone each alias that leads to
// several generations, where a search would find every row twice.
func (c *Client) FixAliases(ctx context.Context, live model.Generation) error {
	f, err := c.family(ctx, live.Alias)
	if err != nil || !f.has(live.Index(), live.Alias) {
		return err
	}
	var actions []aliasAction
	for alias, holders := range f.doubled() {
		for _, index := range holders {
			if index != live.Index() {
				actions = append(actions, removeAlias(index, alias))
			}
		}
		if !f.has(live.Index(), alias) {
			actions = append(actions, addAlias(live.Index(), alias, f.outlines[holders[0]].Aliases[alias]))
		}
	}
	return c.tidyAliases(ctx, actions)
}

// dropAliases takes every alias but keep off an index.
func (c *Client) dropAliases(ctx context.Context, index string, aliases aliasSet, keep string) error {
	var actions []aliasAction
	for _, alias := range aliases.names() {
		if alias != keep {
			actions = append(actions, removeAlias(index, alias))
		}
	}
	return c.tidyAliases(ctx, actions)
}

// tidyAliases only warns if the engine declines: the user may have no privilege
// on the name of a template's alias.
func (c *Client) tidyAliases(ctx context.Context, actions []aliasAction) error {
	if len(actions) == 0 {
		return nil
	}
	listed, err := json.Marshal(actions)
	if err != nil {
		return err
	}
	switch err = c.updateAliases(ctx, actions); {
	case declined(err):
		c.log.Warn("cannot take aliases off an index that searches should not reach; grant the index privilege manage on their names, "+
			"or POST these actions to /_aliases", "actions", string(listed), "error", err)
		return nil
	case err == nil:
		c.log.Info("took aliases off an index that searches should not reach", "actions", string(listed))
	}
	return wrap(err, "remove aliases")
}

// yieldingAliases overrides a template's alias that has a write index already.
// The engine would refuse to create a second one.
func (c *Client) yieldingAliases(ctx context.Context, alias string) (aliasSet, error) {
	f, err := c.family(ctx, alias)
	if err != nil {
		return nil, err
	}
	defined, err := f.definedByLive()
	yielding := aliasSet{}
	for index := range f.marks {
		for name, properties := range f.outlines[index].Aliases {
			if properties.text("is_write_index") == "true" && defined[name] == nil {
				yielding[name] = object{"is_write_index": json.RawMessage("false")}
			}
		}
	}
	return yielding, err
}
