package sink

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
)

// Unmet returns the dynamic settings and the aliases of next that the generation's index lacks.
func (c *Client) Unmet(ctx context.Context, g model.Generation, next model.Definition) (unmet []model.KeyChange, _ error) {
	settings, actual, err := c.unmetSettings(ctx, g, next)
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		unmet = append(unmet, model.KeyChange{
			Key: "settings." + strings.TrimPrefix(key, "index."), From: string(actual[key]), To: string(settings[key]), InPlace: true,
		})
	}
	defined, err := definedAliases(g.Alias, next)
	if err != nil {
		return nil, err
	}
	index, err := c.outlineOf(ctx, g.Index())
	if err != nil {
		return nil, err
	}
	for _, name := range defined.names() {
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
func (c *Client) unmetSettings(ctx context.Context, g model.Generation, next model.Definition) (unmet, actual object, err error) {
	if unmet, err = flatSettings(next.Settings); err != nil {
		return nil, nil, model.AtKey(configKey(g.Alias, "settings"), err)
	}
	former, err := flatSettings(g.Definition.Settings)
	if err != nil {
		return nil, nil, err
	}
	if actual, err = c.actualSettings(ctx, g.Index()); err != nil {
		return nil, nil, err
	}
	ownDefaults := object{gcDeletes: c.deleteMemory(), durability: quoted("request")}
	for key := range former {
		if unmet[key] != nil {
			continue
		}
		unmet[key] = ownDefaults[key]
		if unmet[key] == nil {
			unmet[key] = json.RawMessage("null")
		}
	}
	if expands := unmet.text("index.auto_expand_replicas"); expands != "" && expands != "false" && expands != "null" {
		delete(unmet, "index.number_of_replicas") // the engine sets it
	}
	maps.DeleteFunc(unmet, func(key string, value json.RawMessage) bool {
		// Told to forget the number of replicas, the engine stores its default.
		reset := key == "index.number_of_replicas" && string(value) == "null" && bytes.Equal(former[key], value)
		return !changes.Dynamic(key) || reset || settingText(value) == settingText(actual[key])
	})
	return unmet, actual, nil
}

// settingText spells a value as the engine stores it, which is as text or a list of texts.
func settingText(value json.RawMessage) string {
	var text string
	var list []json.RawMessage
	switch {
	case value == nil || json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &list) == nil:
		texts := make([]string, len(list))
		for i, element := range list {
			texts[i] = settingText(element)
		}
		return strings.Join(texts, ",")
	}
	return string(value)
}

// Amend gives a live generation the dynamic settings and the aliases of next, and then marks it as built by next.
func (c *Client) Amend(ctx context.Context, g model.Generation, next model.Definition) error {
	index, _, err := c.ownIndex(ctx, g)
	if err != nil {
		return err
	}
	settings, _, err := c.unmetSettings(ctx, g, next)
	if err == nil && len(settings) > 0 {
		err = c.putSettings(ctx, g.Index(), settings)
	}
	if refused := refusal(err); refused != nil {
		return model.Misconfigured(configKey(g.Alias, "settings"), "the cluster refuses the settings: %s", refused.text)
	} else if err != nil {
		return wrap(err, "change the settings of %s", g.Index())
	}
	if err := c.amendAliases(ctx, g, index.Aliases, next); err != nil {
		return err
	}
	g.Definition = next
	return c.StoreDefinition(ctx, g)
}

// StoreDefinition puts a generation's definition in its index's mark, unless it is there. It also adds
// the index's name, unless the generation has no role: one that the state does not know may be a copy.
func (c *Client) StoreDefinition(ctx context.Context, g model.Generation) error {
	index, m, err := c.ownIndex(ctx, g)
	if err != nil {
		return err
	}
	stored, err := json.Marshal(g.Definition)
	was := *m
	m.Definition = string(stored)
	if g.Role != "" {
		m.Index = g.Index()
	}
	if err != nil || *m == was {
		return err
	}
	marked, err := m.marked(index.Mappings.Meta)
	if err != nil {
		return err
	}
	return wrap(c.putMapping(ctx, g.Index(), mapping{parameters: object{"_meta": marked}}), "store the definition in %s", g.Index())
}

func (c *Client) amendAliases(ctx context.Context, g model.Generation, actual aliasSet, next model.Definition) error {
	former, err := definedAliases(g.Alias, g.Definition)
	if err != nil {
		return err
	}
	defined, err := definedAliases(g.Alias, next)
	if err != nil {
		return err
	}
	var actions []aliasAction
	for _, name := range former.names() {
		if _, has := actual[name]; has && defined[name] == nil {
			actions = append(actions, removeAlias(g.Index(), name))
		}
	}
	for _, name := range defined.names() {
		actions = append(actions, addAlias(g.Index(), name, defined[name]))
	}
	if len(actions) == 0 {
		return nil
	}
	err = c.updateAliases(ctx, actions)
	if refused := refusal(err); refused != nil {
		return model.Misconfigured(configKey(g.Alias, "aliases"), "the cluster refuses the aliases: %s", refused.text)
	}
	return wrap(err, "change the aliases of %s", g.Index())
}
