package generation

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Fit implements model.IndexInspector. The engine cannot change a mapped field, so only a rebuild fixes what it finds.
func (m *Manager) Fit(ctx context.Context, g model.Generation, fields []model.Field) (model.Fit, error) {
	wanted, err := m.blueprint(g.Alias, g.Definition, fields, mapping.PreferredTypes)
	if err != nil {
		return model.Fit{}, err
	}
	actual, err := m.engine.ActualMapping(ctx, g.Index())
	if err != nil {
		return model.Fit{}, err
	}
	m.expectLengths(g.Definition, actual)
	misfits, err := m.misfits(ctx, g.Index(), wanted.Mappings, actual)
	if err != nil {
		return model.Fit{}, err
	}
	templates, err := actual.Templates()
	if err != nil {
		return model.Fit{}, err
	}
	ofPatterns, err := m.misfits(ctx, g.Index(), mapping.Patterns(fields, mapping.PreferredTypes), templates)
	if err != nil {
		return model.Fit{}, err
	}
	misfits = append(misfits, ofPatterns...)
	reasons := slices.Clone(misfits)
	paths, err := m.newlySearchable(ctx, g, fields, actual)
	if err != nil {
		return model.Fit{}, err
	}
	if len(paths) > 0 {
		reasons = append(reasons, "the JSON in "+strings.Join(paths, ", ")+" cannot be searched yet")
	}
	for _, parameter := range []string{"_source", "_routing"} {
		if parameter == "_routing" && wanted.RoutesAll {
			continue
		}
		if inherited := actual.Parameters[parameter]; inherited != nil && wanted.Mappings.Parameters[parameter] == nil && engine.BlocksDocuments(inherited) {
			reasons = append(reasons, fmt.Sprintf("an index template gave it %s: %s", parameter, inherited))
		}
	}
	setting, err := m.engine.UnstoredSourceReason(ctx, g.Index())
	if err != nil {
		return model.Fit{}, err
	}
	if setting != "" {
		reasons = append(reasons, "_source is not stored as it was written, because of "+setting)
	}
	return model.Fit{RebuildReason: joinReasons(reasons), Outgrown: joinReasons(misfits)}, nil
}

func joinReasons(reasons []string) string {
	return rest.Shorten(strings.Join(reasons, ", and "), rest.MaxReasonBytes)
}

// misfits lets keyword hold unsigned numbers only on an engine that has no better type, since it sorts them as text.
func (m *Manager) misfits(ctx context.Context, index string, wanted, actual mapping.Mapping) ([]string, error) {
	all, certain := wanted.Misfits(actual, "", true), wanted.Misfits(actual, "", false)
	if len(all) == len(certain) {
		return all, nil
	}
	hasUnsigned, err := m.engine.HasType(ctx, index, mapping.UnsignedLong)
	if hasUnsigned {
		return all, nil
	}
	return certain, err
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
