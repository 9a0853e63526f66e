package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/generation"
	"github.com/tidemark/tidemark/sink/internal/mapping"
)

func callsModel(subject, what string) model.Finding {
	return model.NewFinding(model.Warning, subject,
		what+" calls a model at every write, also where the text has not changed, and a document is refused while the model is down",
		"let Tidemark embed each text once, with `embeddings`: see docs/embeddings.md")
}

// checkModelFields warns of the fields, from the user or a template, that the engine fills by calling a model.
func (c *Checker) checkModelFields(ctx context.Context, alias string, definition model.Definition, fields []model.Field) []model.Finding {
	user, _, err := generation.UserMapping(alias, definition)
	if err != nil {
		return nil // checkDefinition reports it
	}
	inherited := c.engine.Inheritance(ctx, model.Generation{Alias: alias, Number: 1}.Index())
	paths := inherited.Under(mapping.Overlay(mapping.Derive(fields, mapping.PreferredTypes), user)).PathsThatCallModels()
	if len(paths) == 0 {
		return nil
	}
	slices.Sort(paths)
	return []model.Finding{callsModel(generation.ConfigKey(alias, "mappings"), "the mapping of "+strings.Join(paths, ", "))}
}

func (c *Checker) checkModelProcessors(ctx context.Context, subject, pipeline string) []model.Finding {
	kind, err := c.engine.ModelProcessor(ctx, pipeline)
	switch {
	case err != nil:
		return []model.Finding{c.findingOf(subject, err, "")}
	case kind != "":
		return []model.Finding{callsModel(subject, fmt.Sprintf("the %s processor under the ingest pipeline %q", kind, pipeline))}
	}
	return nil
}
