package generation

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// RebuildReason says why a generation's mapping does not fit the fields, or
// returns "". The engine cannot change a mapped field, so only a rebuild fixes it.
func (m *Manager) RebuildReason(ctx context.Context, g model.Generation, fields []model.Field) (string, error) {
	wanted, err := m.blueprint(g.Alias, g.Definition, fields, mapping.PreferredTypes)
	if err != nil {
		return "", err
	}
	actual, err := m.engine.ActualMapping(ctx, g.Index())
	if err != nil {
		return "", err
	}
	reasons := wanted.Mappings.Misfits(actual, "")
	paths, err := m.newlySearchable(ctx, g, fields, actual)
	if err != nil {
		return "", err
	}
	if len(paths) > 0 {
		reasons = append(reasons, "the JSON in "+strings.Join(paths, ", ")+" cannot be searched yet")
	}
	for _, parameter := range []string{"_source", "_routing"} {
		if parameter == "_routing" && wanted.RoutesAll {
			continue
		}
		if inherited := actual.Parameters[parameter]; inherited != nil && wanted.Mappings.Parameters[parameter] == nil && engine.Harms(inherited) {
			reasons = append(reasons, fmt.Sprintf("an index template gave it %s: %s", parameter, inherited))
		}
	}
	setting, err := m.engine.UnstoredSourceReason(ctx, g.Index())
	if err != nil {
		return "", err
	}
	if setting != "" {
		reasons = append(reasons, "_source is not stored as it was written, because of "+setting)
	}
	return rest.Shorten(strings.Join(reasons, ", and "), rest.MaxReasonBytes), nil
}

// Outgrown describes the fields whose values a generation's mapping cannot hold, or returns "".
func (m *Manager) Outgrown(ctx context.Context, g model.Generation, fields []model.Field) (string, error) {
	wanted, err := m.blueprint(g.Alias, g.Definition, fields, mapping.PreferredTypes)
	if err != nil {
		return "", err
	}
	actual, err := m.engine.ActualMapping(ctx, g.Index())
	if err != nil {
		return "", err
	}
	return rest.Shorten(strings.Join(wanted.Mappings.Misfits(actual, ""), ", and "), rest.MaxReasonBytes), nil
}

// newlySearchable returns the fields of JSON that a generation only stores, and that a rebuild would map.
func (m *Manager) newlySearchable(ctx context.Context, g model.Generation, fields []model.Field, actual mapping.Mapping) (paths []string, _ error) {
	err := m.offer(g.Alias, g.Definition, fields, func(b engine.Blueprint) error {
		paths = b.Mappings.DisabledIn(actual, "")
		if len(paths) == 0 || !mapping.TypesDiffer(fields) {
			return nil
		}
		return m.engine.Rehearse(ctx, b) // the engine may lack the type that one of them needs
	})
	if rest.Refusal(err) != nil || rest.HasStatus(err, http.StatusForbidden) { // that says nothing against the types
		return paths, nil
	}
	return paths, err
}
