package generation

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Resolve returns the one index that has the name or the alias, if its documents can be read back.
func (m *Manager) Resolve(ctx context.Context, name string) (string, error) {
	if problem := engine.CharacterProblem(strings.TrimPrefix(name, ".")); problem != "" {
		return "", model.Mistake(model.AgainstKey, "%q is not the name of an index, since %s", name, problem).Fix("name one index or alias")
	}
	found, err := m.engine.Outlines(ctx, name)
	indexes := slices.Sorted(maps.Keys(found))
	switch {
	case rest.HasCause(err, rest.IndexNotFound), err == nil && len(indexes) == 0:
		return "", model.Mistake(model.AgainstKey, "there is no index or alias %q", name).Fix("check the name")
	case rest.HasStatus(err, http.StatusForbidden):
		return "", model.Mistake(model.AgainstKey, "%v", err).Fix("grant the index privileges manage and read on %s", name)
	case err != nil:
		return "", rest.Wrap(err, "look up %s", name)
	case len(indexes) > 1:
		return "", model.Mistake(model.AgainstKey, "%s leads to %s", name, strings.Join(indexes, " and ")).Fix("name one of them")
	}
	index := indexes[0]
	actual, err := m.engine.ActualMapping(ctx, index)
	var source rawjson.Object
	if err == nil && actual.Parameters["_source"] != nil {
		err = m.engine.Decode(actual.Parameters["_source"], &source)
	}
	if err == nil {
		_, _, err = m.documents.List(ctx, index, model.Filter{}, model.ListCursor{}, 1)
	}
	switch {
	case source.Text("enabled") == "false":
		return "", model.Mistake(model.AgainstKey, "%s keeps no _source", index).Fix("compare the results of searches instead")
	case rest.Declined(err): // it is closed, or not ours to read
		return "", model.Mistake(model.AgainstKey, "%v", err).Fix("open the index, or grant the index privileges manage and read on it")
	}
	return index, err
}
