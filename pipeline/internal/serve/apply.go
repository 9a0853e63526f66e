package serve

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/state"
)

// applyAll applies many indexes at the cost of one new term. A periodic check may end the term on the way,
// so it passes over those that are done, or it might never get to the last.
func (sv *Server) applyAll(ctx context.Context, definitions map[string]model.Definition) error {
	before := sv.Lease.Snapshot()
	listings := before.Document().Listings
	for _, alias := range slices.Sorted(maps.Keys(definitions)) {
		definition := definitions[alias]
		listing, applied := listings[alias]
		if live, exists := before.Live(alias); exists && applied && !listing.Dropped && state.SameDefinition(live.Definition, definition) {
			continue
		}
		if _, err := sv.Apply(ctx, model.Request{Action: model.AskApply, Alias: alias, Definition: &definition}); err != nil {
			return err
		}
		if err := sv.Lease.Save(ctx); err != nil {
			return err
		}
	}
	return nil
}
