package source

import (
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/shard"
)

// withValues puts the variables' values into a definition's SQL, and has the plans
// that are made on the servers hide them. One of the servers must be up.
func withValues(servers []shard.Server, alias string, definition model.Definition) ([]shard.Server, model.Definition, error) {
	values := servers[slices.IndexFunc(servers, func(s shard.Server) bool { return !s.Down })].Server.Values
	servers = slices.Clone(servers)
	for i := range servers {
		servers[i].Hider = values.HiderFor(definition)
	}
	expanded, err := values.Expand(alias, definition)
	return servers, expanded, err
}
