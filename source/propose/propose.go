// Package propose writes the configurations that `tidemark init` prints.
//
// internal/draft guesses a definition from the schema around a table. migrate reads another tool's
// file, and internal/translate fits that to the schema. They are under source because they try their
// definitions with its internal packages. Nothing else in source imports them.
//
// The YAML is written as lines. Much of it is entries that are commented out, which yaml.Node has no form for.
package propose

import (
	"context"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/config"
	"github.com/tidemark/tidemark/source"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/propose/internal/draft"
	"github.com/tidemark/tidemark/source/propose/internal/translate"
	"github.com/tidemark/tidemark/source/propose/migrate"
)

// ForTable returns a commented configuration for a table, with the servers of c.
func ForTable(ctx context.Context, database *source.Database, c *config.Config, table string) (text string, err error) {
	err = database.Inspect(ctx, func(setting plan.Setting, obstacle *model.Finding) error {
		proposed, err := draft.New(ctx, setting, table)
		if err != nil {
			return err
		}
		index, poll := indexName(table), obstacle != nil && proposed.Timed()
		lines := append(heading(c, index, obstacle, poll), "  "+config.QuoteKey(index)+":  # the alias that applications search")
		for _, line := range proposed.Lines(poll) {
			lines = append(lines, "    "+line)
		}
		text = strings.Join(lines, "\n") + "\n"
		return nil
	})
	return text, err
}

// FromTool is ForTable for the settings of another tool. If no index
// can be carried over, it returns an error beside the text that says why.
func FromTool(ctx context.Context, database *source.Database, c *config.Config, old *migrate.Setup) (text string, err error) {
	err = database.Inspect(ctx, func(setting plan.Setting, obstacle *model.Finding) error {
		indexes, err := translate.All(ctx, setting, old)
		if err != nil {
			return err
		}
		poll := false
		if obstacle != nil {
			if poll, err = translate.Poll(ctx, setting, indexes); err != nil {
				return err
			}
		}
		first := old.Indexes[0].Name
		if carried := slices.IndexFunc(indexes, (*translate.Index).Carried); carried >= 0 {
			first = indexes[carried].Name
		} else {
			err = model.Mistake("--from", "no index can be carried over as it is").Fix("edit the configuration as its comments say")
		}
		lines := slices.Concat([]string{"# Translated from " + string(old.Tool) + "."}, translate.Comments(old.Notes), heading(c, plainName(first), obstacle, poll))
		for _, x := range indexes {
			for _, line := range x.Lines() {
				lines = append(lines, "  "+line)
			}
		}
		text = strings.Join(lines, "\n") + "\n"
		return err
	})
	return text, err
}
