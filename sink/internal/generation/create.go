package generation

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Create implements model.IndexManager. It succeeds if the pipeline has already
// created the index.
func (m *Manager) Create(ctx context.Context, g model.Generation, fields []model.Field) error {
	err := m.unroutable(ctx, g.Alias, g.Definition)
	if err != nil {
		return err
	}
	var yielding engine.AliasSet
	if g.Role == model.Building {
		if yielding, err = m.yieldingAliases(ctx, g.Alias); err != nil {
			return err
		}
	}
	fields, unanswered := m.measured(ctx, fields, g.Definition)
	err = m.offer(g.Alias, g.Definition, fields, func(b engine.Blueprint) error {
		problem := cmp.Or(routingProblem(b, g.Alias, g.Definition), sourceProblem(b, g.Alias), embeddingsProblem(b, g.Alias, g.Definition, fields, unanswered))
		if problem != nil && g.Identity == "" {
			return problem
		}
		for _, name := range engine.PipelinesIn(b.Settings) {
			// A user who may not read pipelines can still write through them.
			if err := m.engine.PipelineProblem(ctx, "indexes."+g.Alias, name); err != nil && !rest.HasStatus(err, http.StatusForbidden) {
				return err
			}
		}
		b, err := named(b, g.Index())
		if err != nil {
			return err
		}
		b.Aliases = yielding
		return m.engine.CreateIndex(ctx, "indexes."+g.Alias, g.Index(), b)
	})
	switch {
	case rest.HasCause(err, rest.IndexExists):
		if _, _, err := m.OwnIndex(ctx, g); err != nil {
			return err
		}
	case model.IsError[*model.ConfigError](err):
		return err
	case rest.HasCause(err, "invalid_index_name_exception"):
		return model.Misconfigured("indexes."+g.Alias, "choose another name: %v", err)
	case rest.Refusal(err) != nil:
		return cmp.Or(m.engine.TemplateProblem(ctx, "indexes."+g.Alias, g.Index(), RoutesAll(g.Definition)), blameDefinition(err, g.Alias, g.Definition))
	case err != nil:
		return rest.Wrap(err, "create %s", g.Index())
	}
	if g.Role != model.Building {
		return nil
	}
	return rest.Wrap(m.startLoading(ctx, g), "set %s up for loading", g.Index())
}

// AddFields implements model.IndexManager. A field that is mapped keeps its type.
func (m *Manager) AddFields(ctx context.Context, g model.Generation, fields []model.Field) error {
	actual, err := m.engine.ActualMapping(ctx, g.Index())
	if err != nil {
		return err
	}
	err = m.offer(g.Alias, g.Definition, fields, func(b engine.Blueprint) error {
		unknown := b.Mappings.UnknownTo(actual)
		if len(unknown) == 0 {
			return nil
		}
		return m.engine.PutMapping(ctx, g.Index(), mapping.Mapping{Properties: unknown})
	})
	if refused := rest.Refusal(err); refused != nil {
		return model.Misconfigured(ConfigKey(g.Alias, "mappings"), "%s cannot map the table's new columns: %s", g.Index(), refused.Text)
	}
	return rest.Wrap(err, "add fields to %s", g.Index())
}

// TryDefinition has the engine validate what Create would send for the index, and creates nothing. Without
// fields it covers only the settings. It also reports whether the mapping leaves fields out of _source.
func (m *Manager) TryDefinition(ctx context.Context, alias, index string, definition model.Definition, fields []model.Field) (trimsSource bool, err error) {
	inherited := m.engine.Inheritance(ctx, index)
	fields = withEmbeddings(fields, definition, func(model.EmbeddingModel) int { return anyLength })
	err = m.offer(alias, definition, fields, func(b engine.Blueprint) error {
		problem := cmp.Or(routingProblem(b, alias, definition), sourceProblem(b, alias), embeddingsProblem(b, alias, definition, fields, nil))
		if err := cmp.Or(problem, m.unroutable(ctx, alias, definition)); err != nil {
			return err
		}
		source := string(b.Mappings.Parameters["_source"])
		trimsSource = strings.Contains(source, `"excludes"`) || strings.Contains(source, `"includes"`)
		if len(fields) == 0 {
			b.Mappings = mapping.Mapping{} // the user's part alone need not be valid
		}
		b, err := m.engine.RehearseOver(ctx, alias, inherited, b)
		if err != nil || len(fields) == 0 {
			return err
		}
		return m.rehearseAliases(ctx, alias, definition, b)
	})
	return trimsSource, blameDefinition(err, alias, definition)
}

// offer has try put the index's blueprint to the engine, and again with a stand-in for each type that it lacks.
func (m *Manager) offer(alias string, definition model.Definition, fields []model.Field, try func(engine.Blueprint) error) error {
	types := mapping.PreferredTypes
	for {
		b, err := m.blueprint(alias, definition, fields, types)
		if err != nil {
			return err
		}
		err = try(b)
		refused := rest.Refusal(err)
		if refused == nil || !mapping.TypesDiffer(fields) || !types.ReplaceLacking(refused.Cause.String()) {
			return blameEngine(err, alias, definition)
		}
	}
}

// blameDefinition turns the engine's refusal of a blueprint into a ConfigError.
func blameDefinition(err error, alias string, definition model.Definition) error {
	refused := rest.Refusal(err)
	if refused == nil {
		return err
	}
	if match := engine.UnevenZones.FindStringSubmatch(refused.Cause.String()); match != nil {
		return model.Mistake(ConfigKey(alias, "settings"), "the cluster refuses the number of replicas: %s", refused.Text).
			Fix("set number_of_replicas to one less than a multiple of %s", match[1])
	}
	reason := strings.ToLower(refused.Cause.String())
	part := "settings"
	if len(definition.Settings) == 0 || !strings.Contains(reason, "setting [") && !strings.Contains(reason, "settings [") &&
		(strings.Contains(reason, "mapper") || strings.Contains(reason, "mapping") || strings.Contains(reason, "limit of ")) {
		part = "mappings"
	}
	return refusalOf(err, alias, part)
}

// refusalOf blames a part of a definition, or returns nil if err is no refusal.
func refusalOf(err error, alias, part string) error {
	if refused := rest.Refusal(err); refused != nil {
		return model.Misconfigured(ConfigKey(alias, part), "the cluster refuses the %s: %s", part, refused.Text)
	}
	return nil
}

// Mapping returns the mapping that Create would send. It asks the cluster only
// when a field's type depends on the engine, and takes Elasticsearch's for granted
// if the user is not allowed to ask.
func (m *Manager) Mapping(ctx context.Context, definition model.Definition, fields []model.Field) (json.RawMessage, error) {
	var chosen mapping.Mapping
	fields, unanswered := m.measured(ctx, fields, definition)
	err := m.offer("", definition, fields, func(b engine.Blueprint) error {
		if err := embeddingsProblem(b, "", definition, fields, unanswered); err != nil {
			return err
		}
		chosen = engine.HidingBookkeeping(b.Mappings)
		if !mapping.TypesDiffer(fields) {
			return nil
		}
		return m.engine.Rehearse(ctx, b)
	})
	if err != nil && !rest.HasStatus(err, http.StatusForbidden) {
		return nil, blameDefinition(err, "", definition)
	}
	return json.Marshal(chosen)
}
