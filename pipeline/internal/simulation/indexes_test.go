package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

// The simulated indexes have no mappings, settings, ingest pipelines or further aliases, so these calls find nothing
// to report. They still take time and can fail, as the real ones do.

func unchanged(*index) error { return nil }

func (c clusterClient) Storage(ctx context.Context, name string) (model.Storage, error) {
	return c.cluster.storage, c.on(ctx, "Storage", name, unchanged)
}

func (c clusterClient) Preview(ctx context.Context, name string, _, _ []string, documents []model.Document) ([]model.Document, error) {
	return documents, c.on(ctx, "Preview", name, unchanged)
}

func (clusterClient) CountPending(context.Context, string, []string) (model.PendingMarks, error) {
	return model.PendingMarks{}, nil
}

func (clusterClient) MayHaveExpired(_ context.Context, fields map[string]string) ([]string, error) {
	return slices.Sorted(maps.Keys(fields)), nil
}

// CountSearches has nobody search, so only live changes hold jobs back.
func (clusterClient) CountSearches(context.Context, []string) (int64, error) { return 0, nil }

func (c clusterClient) Probe(ctx context.Context, name string) error {
	return c.on(ctx, "Probe", name, unchanged)
}

func (clusterClient) PipelinesOf(string, model.Definition) ([]string, error) { return nil, nil }

func (c clusterClient) Resolve(ctx context.Context, name string) (string, error) {
	return name, c.on(ctx, "Resolve", name, unchanged)
}

func (c clusterClient) Fit(ctx context.Context, g model.Generation, _ []model.Field) (model.Fit, error) {
	return model.Fit{}, c.on(ctx, "Fit", g.Index(), unchanged)
}

func (c clusterClient) Unmet(ctx context.Context, g model.Generation, _ model.Definition) ([]model.KeyChange, error) {
	return nil, c.on(ctx, "Unmet", g.Index(), unchanged)
}

func (c clusterClient) FixSettings(ctx context.Context, _ ...model.Generation) ([]string, error) {
	return nil, c.call(ctx, search, "FixSettings", nothing)
}

func (c clusterClient) DescribeAll(ctx context.Context, aliases []string) (_ map[string][]model.IndexInfo, err error) {
	described := map[string][]model.IndexInfo{}
	for _, alias := range aliases {
		described[alias], err = c.Describe(ctx, alias)
		if err != nil {
			return nil, err
		}
	}
	return described, nil
}

func (c clusterClient) FixAliases(ctx context.Context, _ ...model.Generation) error {
	return c.call(ctx, search, "FixAliases", nothing)
}

func (c clusterClient) Amend(ctx context.Context, g model.Generation, next model.Definition) error {
	return c.mark(ctx, "Amend", g, func(in *index) { in.definition = &next })
}

func (c clusterClient) StoreDefinition(ctx context.Context, g model.Generation) error {
	return c.mark(ctx, "StoreDefinition", g, func(in *index) { in.definition = &g.Definition })
}

func (c clusterClient) StoreDatabases(ctx context.Context, g model.Generation, record model.Databases) error {
	return c.mark(ctx, "StoreDatabases", g, func(in *index) { in.databases = record })
}

// mark changes an index's _meta. One that a write created has none.
func (c clusterClient) mark(ctx context.Context, call string, g model.Generation, change func(*index)) error {
	return c.on(ctx, call, g.Index(), func(in *index) error {
		if in.definition == nil {
			return errors.New("the pipeline did not create the index")
		}
		change(in)
		return nil
	})
}
