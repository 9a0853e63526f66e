package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

var aliasKeys = []string{"filter", "routing", "index_routing", "search_routing", "is_hidden", "is_write_index"}

// definedAliases returns a definition's further aliases as the engine is to have them. None is nil.
func definedAliases(alias string, definition model.Definition) (_ aliasSet, err error) {
	key, defined := configKey(alias, "aliases"), aliasSet{}
	if len(definition.Aliases) > 0 && json.Unmarshal(definition.Aliases, &defined) != nil {
		return nil, model.Misconfigured(key, "it and each alias in it must be an object, as in {on_sale: {filter: {term: {sale: true}}}}")
	}
	for _, name := range defined.names() {
		if problem := nameProblem(name); problem != "" {
			return nil, model.Misconfigured(key, "%q cannot name an alias: %s", name, problem)
		}
		if name == alias || isGeneration(alias, name) {
			return nil, model.Misconfigured(key, "%q is the name of the index or of one of its generations; choose another", name)
		}
		properties := object{}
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
func hidingExpired(properties object, definition model.Definition) (object, error) {
	if definition.ExpiresAt == "" {
		return properties, nil
	}
	filter, err := json.Marshal(unexpired(definition.ExpiresAt))
	if own := properties["filter"]; own != nil {
		filter = fmt.Appendf(nil, `{"bool":{"filter":[%s,%s]}}`, own, filter)
	}
	properties["filter"] = filter
	return properties, err
}

// rehearseAliases has the engine validate the filters, which it would otherwise first see after a whole load.
func (c *Client) rehearseAliases(ctx context.Context, alias string, definition model.Definition, b blueprint) (err error) {
	if b.Aliases, err = definedAliases(alias, definition); err != nil || len(b.Aliases) == 0 {
		return err
	}
	err = c.rehearse(ctx, b)
	if refused := refusal(err); refused != nil {
		return model.Misconfigured(configKey(alias, "aliases"), "the cluster refuses the aliases: %s", refused.text)
	}
	return err
}

// checkAliasClashes finds a name that the configuration uses twice. The engine would let it lead to both indexes.
func (c *Client) checkAliasClashes(indexes map[string]model.Definition) (findings []model.Finding) {
	const state = "the pipeline's state index"
	aliases := slices.Sorted(maps.Keys(indexes))
	owners := map[string]string{c.stateIndex(): state, c.stateAlias(): state}
	for _, alias := range aliases {
		defined, err := definedAliases(alias, indexes[alias])
		if err != nil {
			continue // checkDefinition reports it
		}
		for _, name := range defined.names() {
			if i := slices.IndexFunc(aliases, func(other string) bool { return name == other || isGeneration(other, name) }); i >= 0 {
				owners[name] = "the index " + aliases[i]
			}
			if owner, taken := owners[name]; taken {
				findings = append(findings, model.NewFinding(model.Problem, configKey(alias, "aliases"),
					fmt.Sprintf("the name %q belongs to %s", name, owner), "choose another name for the alias"))
			}
			owners[name] = "an alias of " + alias
		}
	}
	return findings
}

// checkAliases finds the indexes in the cluster that have the name of a further alias, or that alias.
func (c *Client) checkAliases(ctx context.Context, alias string, definition model.Definition) (findings []model.Finding) {
	subject := configKey(alias, "aliases")
	defined, err := definedAliases(alias, definition)
	if err != nil {
		return nil // checkDefinition reports it
	}
	for _, name := range defined.names() {
		found, err := c.outlines(ctx, name)
		if err != nil && !hasCause(err, indexNotFound) && !hasStatus(err, http.StatusForbidden) { // checkPrivileges reports that
			findings = append(findings, c.findingOf(subject, err, ""))
		}
		for _, index := range slices.Sorted(maps.Keys(found)) {
			_, superseded := found[index].Aliases[alias]
			switch {
			case index == name:
				findings = append(findings, model.NewFinding(model.Problem, subject,
					fmt.Sprintf("the name %q belongs to an index in the cluster", name), "choose another name for the alias, or delete that index"))
			case !superseded && index != alias && !isGeneration(alias, index):
				findings = append(findings, model.NewFinding(model.Warning, subject,
					fmt.Sprintf("%q also leads to index %q, so a search finds its documents too", name, index), "if that is not meant, DELETE /"+index+"/_alias/"+name))
			}
		}
	}
	return findings
}
