package sink

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// checkSearchable names the fields that no search can find, except those that the user has mapped so.
func checkSearchable(alias string, definition model.Definition, fields []model.Field) []model.Finding {
	user, _, err := userMapping(alias, definition)
	if err != nil {
		return nil // checkDefinition reports it
	}
	paths := overlay(deriveMapping(fields, preferredTypes), user).unsearchable(user, "")
	if len(paths) == 0 {
		return nil
	}
	return []model.Finding{model.NewFinding(model.Warning, configKey(alias, "mappings"),
		"these fields are stored but cannot be searched, since they hold bytes or JSON of no known type: "+strings.Join(paths, ", "),
		fmt.Sprintf("give each a type under mappings, as in {properties: {%q: {type: keyword}}}, or {enabled: false} if none is needed", paths[0]))}
}

// unsearchable returns the dotted paths of the fields that are only stored, and that user does not name.
func (m mapping) unsearchable(user mapping, prefix string) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(m.properties)) {
		field, path := m.properties[name], prefix+name
		if (field.disabled() || field.kind() == "binary") && !user.names(path) {
			paths = append(paths, path)
		} else if field.holdsFields() {
			paths = append(paths, field.unsearchable(user, path+".")...)
		}
	}
	return paths
}

// names reports whether a mapping has a field, however its path is split between objects and dots.
func (m mapping) names(path string) bool {
	for name, field := range m.properties {
		if rest, inside := strings.CutPrefix(path, name+"."); name == path || inside && field.names(rest) {
			return true
		}
	}
	return false
}

// newlySearchable returns the fields of JSON that a generation only stores, and that a rebuild would map.
func (c *Client) newlySearchable(ctx context.Context, g model.Generation, fields []model.Field, actual mapping) (paths []string, _ error) {
	err := c.offer(g.Alias, g.Definition, fields, func(b blueprint) error {
		paths = b.Mappings.disabledIn(actual, "")
		if len(paths) == 0 || !typesDiffer(fields) {
			return nil
		}
		return c.rehearse(ctx, b) // the engine may lack the type that one of them needs
	})
	if refusal(err) != nil || hasStatus(err, http.StatusForbidden) { // that says nothing against the types
		return paths, nil
	}
	return paths, err
}

// disabledIn returns the dotted paths of the fields of JSON that m maps and actual does not.
func (m mapping) disabledIn(actual mapping, prefix string) (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(m.properties)) {
		wanted := m.properties[name]
		known, _ := actual.child(name)
		if known.disabled() && wanted.ofJSON && !wanted.disabled() {
			paths = append(paths, prefix+name)
		} else if known.holdsFields() {
			paths = append(paths, wanted.disabledIn(known, prefix+name+".")...)
		}
	}
	return paths
}
