package sink

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// Resolve returns the one index that has the name or the alias, if its documents can be read back.
func (c *Client) Resolve(ctx context.Context, name string) (string, error) {
	if problem := characterProblem(strings.TrimPrefix(name, ".")); problem != "" {
		return "", model.Mistake(model.AgainstKey, "%q is not the name of an index, since %s", name, problem).Fix("name one index or alias")
	}
	found, err := c.outlines(ctx, name)
	indexes := slices.Sorted(maps.Keys(found))
	switch {
	case hasCause(err, indexNotFound), err == nil && len(indexes) == 0:
		return "", model.Mistake(model.AgainstKey, "there is no index or alias %q", name).Fix("check the name")
	case hasStatus(err, http.StatusForbidden):
		return "", model.Mistake(model.AgainstKey, "%v", err).Fix("grant the index privileges manage and read on %s", name)
	case err != nil:
		return "", wrap(err, "look up %s", name)
	case len(indexes) > 1:
		return "", model.Mistake(model.AgainstKey, "%s leads to %s", name, strings.Join(indexes, " and ")).Fix("name one of them")
	}
	index := indexes[0]
	actual, err := c.actualMapping(ctx, index)
	var source object
	if err == nil && actual.parameters["_source"] != nil {
		err = c.decode(actual.parameters["_source"], &source)
	}
	if err == nil {
		_, _, err = c.List(ctx, index, model.Filter{}, model.ListCursor{}, 1)
	}
	switch {
	case source.text("enabled") == "false":
		return "", model.Mistake(model.AgainstKey, "%s keeps no _source", index).Fix("compare the results of searches instead")
	case declined(err): // it is closed, or not ours to read
		return "", model.Mistake(model.AgainstKey, "%v", err).Fix("open the index, or grant the index privileges manage and read on it")
	}
	return index, err
}

// PipelinesOf returns the ingest pipelines that the definition names, in the order in which they run.
func (c *Client) PipelinesOf(alias string, definition model.Definition) ([]string, error) {
	b, err := c.blueprint(alias, definition, nil, preferredTypes)
	return pipelinesIn(b.Settings), err
}
