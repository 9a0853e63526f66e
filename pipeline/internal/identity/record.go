package identity

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
)

// stored returns the state's record. Formats 1 and 2 have none, but their checkpoint names the servers.
func stored(doc model.State) model.Databases {
	if len(doc.Databases.Followed) > 0 || doc.Checkpoint.Server == "" {
		return doc.Databases
	}
	positions := doc.Checkpoint.Servers
	if positions == nil {
		positions = map[string]model.Position{"": doc.Checkpoint}
	}
	var record model.Databases
	for _, name := range slices.Sorted(maps.Keys(positions)) {
		at := positions[name]
		record.Followed = append(record.Followed, model.DatabaseID{Name: name, Server: at.Server, Database: defaultDatabase(doc.Generations, at)})
	}
	return record
}

// defaultDatabase returns the database in which a position has a table that a definition names without one, or "".
func defaultDatabase(generations []model.Generation, at model.Position) string {
	for _, g := range generations {
		if g.Role != model.Live || g.Unlisted || g.Suspended != "" {
			continue
		}
		var databases []string
		for table := range at.Layouts {
			if database, found := strings.CutSuffix(table, "`.`"+g.Definition.Table+"`"); found {
				databases = append(databases, strings.TrimPrefix(database, "`"))
			}
		}
		if len(databases) == 1 {
			return databases[0]
		}
	}
	return ""
}

// record is stored, or if the state was lost, the copy in the mark of a served index.
func (g *Guard) record(ctx context.Context, doc model.State) (model.Databases, error) {
	if record := stored(doc); len(record.Followed) > 0 {
		return record, nil
	}
	for _, alias := range g.Aliases {
		indexes, err := retry.Value(ctx, g.Log, "look up an index", func() ([]model.IndexInfo, error) { return g.Cluster.Describe(ctx, alias) })
		if err != nil {
			return model.Databases{}, err
		}
		for _, index := range indexes {
			if index.HasAlias && len(index.Databases.Followed) > 0 {
				return index.Databases, nil
			}
		}
	}
	return model.Databases{}, nil
}
