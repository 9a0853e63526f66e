package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/document"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/generation"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

func (c *Checker) checkDefinition(ctx context.Context, alias string, definition model.Definition, fields []model.Field, state *model.State) model.Finding {
	subject := generation.ConfigKey(alias, "mappings")
	next := model.Generation{Alias: alias, Number: 1}
	for _, g := range state.Generations {
		if g.Alias == alias {
			next.Number = max(next.Number, g.Number+1)
		}
	}
	trimsSource, err := c.generations.TryDefinition(ctx, alias, next.Index(), definition, fields)
	mistake, misconfigured := errors.AsType[*model.ConfigError](err)
	switch {
	case misconfigured:
		return mistake.Finding()
	case rest.HasStatus(err, http.StatusForbidden):
		return model.NewFinding(model.Unchecked, subject, "the user may not try out settings and mappings; they are checked when the index is created",
			"to check them beforehand, grant the cluster privilege manage_index_templates")
	case err != nil:
		return c.findingOf(subject, err, "")
	case len(fields) == 0:
		return model.NewFinding(model.Unchecked, subject, "the table's columns are not known", "fix what is reported about MySQL and the table, then check again")
	case trimsSource:
		return model.NewFinding(model.Warning, subject, "_source leaves out fields, so verify cannot compare them, and a reconcile rewrites every document",
			"if searches do not need them either, leave them out with `exclude`")
	}
	return model.NewFinding(model.Passed, subject, "the cluster accepts the settings and mappings", "")
}

// checkOwnSettings warns of a hazard that the user asks for, and so gets.
func checkOwnSettings(alias string, definition model.Definition) []model.Finding {
	// checkDefinition reports settings that cannot be read.
	if own, err := engine.FlatSettings(definition.Settings); err != nil || !engine.IsAsync(own.Text(engine.Durability)) {
		return nil
	}
	return []model.Finding{model.NewFinding(model.Warning, generation.ConfigKey(alias, "settings"),
		"with translog.durability: async, a crash of a node loses acknowledged documents, and Tidemark does not notice",
		"remove that setting and rebuild, or run `tidemark verify "+alias+" --repair` after each crash")}
}

// checkSearchable names the fields that no search can find, except those that the user has mapped so.
func checkSearchable(alias string, definition model.Definition, fields []model.Field) []model.Finding {
	user, _, err := generation.UserMapping(alias, definition)
	if err != nil {
		return nil // checkDefinition reports it
	}
	own := lists.Filter(fields, func(f model.Field) bool { return f.Kind != model.FieldBookkeeping })
	paths := mapping.Overlay(mapping.Derive(own, mapping.PreferredTypes), user).Unsearchable(user, "")
	if len(paths) == 0 {
		return nil
	}
	return []model.Finding{model.NewFinding(model.Warning, generation.ConfigKey(alias, "mappings"),
		"these fields are stored but cannot be searched, since they hold bytes or JSON of no known type: "+strings.Join(paths, ", "),
		fmt.Sprintf("give each a type under mappings, as in {properties: {%q: {type: keyword}}}, or {enabled: false} if none is needed", paths[0]))}
}

func (c *Checker) checkTemplate(ctx context.Context, subject, index string, routed bool) []model.Finding {
	if mistake, ok := errors.AsType[*model.ConfigError](c.engine.TemplateProblem(ctx, subject, index, routed)); ok {
		return []model.Finding{mistake.Finding()}
	}
	return nil
}

// checkPipelines looks at the pipelines of an alias's generations, and at those that the next one would get.
func (c *Checker) checkPipelines(ctx context.Context, alias string, definition model.Definition, state *model.State) (findings []model.Finding) {
	subject := "indexes." + alias
	own, err := engine.FlatSettings(definition.Settings)
	if err != nil || generation.SetPipeline(own, alias, definition) != nil || engine.NameProblem(alias) != "" {
		return nil // other checks report these
	}
	next := c.engine.Inheritance(ctx, model.Generation{Alias: alias, Number: 1}.Index()).Settings
	maps.Copy(next, own)
	names := engine.PipelinesIn(next)
	for _, g := range state.Generations {
		if g.Alias == alias {
			index, err := c.engine.OutlineOf(ctx, g.Index())
			if err != nil {
				return []model.Finding{c.findingOf(subject, err, "")}
			}
			names = append(names, index.Settings.Index.Pipelines()...)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		err := c.engine.PipelineProblem(ctx, subject, name)
		switch mistake, misconfigured := errors.AsType[*model.ConfigError](err); {
		case misconfigured:
			findings = append(findings, mistake.Finding())
		case rest.HasStatus(err, http.StatusForbidden):
			findings = append(findings, model.NewFinding(model.Warning, subject,
				fmt.Sprintf("the user may not read or try the ingest pipeline %q, so every comparison finds every document stale", name), document.PipelineGrant))
		case err != nil:
			findings = append(findings, c.findingOf(subject, err, ""))
		default:
			findings = append(findings, c.checkModelProcessors(ctx, subject, name)...)
		}
	}
	return findings
}

// checkAliasClashes finds a name that the configuration uses twice. The engine would let it lead to both indexes.
func (c *Checker) checkAliasClashes(indexes map[string]model.Definition) (findings []model.Finding) {
	const state = "the pipeline's state index"
	aliases := slices.Sorted(maps.Keys(indexes))
	owners := map[string]string{c.pipeline.StateIndex(): state, c.pipeline.StateAlias(): state}
	for _, alias := range aliases {
		defined, err := generation.DefinedAliases(alias, indexes[alias])
		if err != nil {
			continue // checkDefinition reports it
		}
		for _, name := range defined.Names() {
			if i := slices.IndexFunc(aliases, func(other string) bool { return name == other || generation.IsGeneration(other, name) }); i >= 0 {
				owners[name] = "the index " + aliases[i]
			}
			if owner, taken := owners[name]; taken {
				findings = append(findings, model.NewFinding(model.Problem, generation.ConfigKey(alias, "aliases"),
					fmt.Sprintf("the name %q belongs to %s", name, owner), "choose another name for the alias"))
			}
			owners[name] = "an alias of " + alias
		}
	}
	return findings
}

// checkAliases finds the indexes in the cluster that have the name of a further alias, or that alias.
func (c *Checker) checkAliases(ctx context.Context, alias string, definition model.Definition) (findings []model.Finding) {
	subject := generation.ConfigKey(alias, "aliases")
	defined, err := generation.DefinedAliases(alias, definition)
	if err != nil {
		return nil // checkDefinition reports it
	}
	for _, name := range defined.Names() {
		found, err := c.engine.Outlines(ctx, name)
		if err != nil && !rest.HasCause(err, rest.IndexNotFound) && !rest.HasStatus(err, http.StatusForbidden) { // checkPrivileges reports that
			findings = append(findings, c.findingOf(subject, err, ""))
		}
		for _, index := range slices.Sorted(maps.Keys(found)) {
			_, superseded := found[index].Aliases[alias]
			switch {
			case index == name:
				findings = append(findings, model.NewFinding(model.Problem, subject,
					fmt.Sprintf("the name %q belongs to an index in the cluster", name), "choose another name for the alias, or delete that index"))
			case !superseded && index != alias && !generation.IsGeneration(alias, index):
				findings = append(findings, model.NewFinding(model.Warning, subject,
					fmt.Sprintf("%q also leads to index %q, so a search finds its documents too", name, index), "if that is not meant, DELETE /"+index+"/_alias/"+name))
			}
		}
	}
	return findings
}
