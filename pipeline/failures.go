package pipeline

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
	"github.com/tidemark/tidemark/pipeline/internal/job"
	"github.com/tidemark/tidemark/pipeline/internal/state"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// OwnFailures are the failures among some documents.
type OwnFailures struct {
	// IDs are sorted.
	IDs []string
	// Mendable are those of them for which MySQL raised an error, which a change that names no document may have ended.
	Mendable []string
	// Joined is an id that no document has, and that has some of the IDs between its commas. The caller may have meant a list.
	Joined string
}

// generationFailures is all that one generation lists, by id.
type generationFailures struct {
	generation model.Generation
	failures   map[string]model.Failure
}

// FailedAmong returns which of the ids are listed as failures in the live generations of an index or a pattern.
// Concurrent calls share one reading of the list, which begins after each of them.
func (n *Node) FailedAmong(ctx context.Context, name string, ids []string) (own OwnFailures, _ error) {
	live, err := n.liveFailures.Do(ctx, name, func(ctx context.Context) ([]generationFailures, error) { return n.readLiveFailures(ctx, name) })
	if err != nil {
		return own, err
	}
	for _, listed := range live {
		for _, id := range ids {
			meant, err := n.failedIDsIn(ctx, listed, id)
			if err != nil {
				return own, err
			}
			if len(meant) > 0 && meant[0] != id {
				own.Joined = id
			}
			own.IDs = append(own.IDs, meant...)
			own.Mendable = append(own.Mendable, lists.Filter(meant, func(id string) bool { return flow.RaisedByMySQL(listed.failures[id]) })...)
		}
	}
	own.IDs, own.Mendable = slices.Compact(slices.Sorted(slices.Values(own.IDs))), slices.Compact(slices.Sorted(slices.Values(own.Mendable)))
	return own, nil
}

// failedIDsIn returns the id if it is listed. An id may hold commas, so only
// one that no document has is also read as a list, whose failures must not pass unseen.
func (n *Node) failedIDsIn(ctx context.Context, listed generationFailures, id string) ([]string, error) {
	isListed := func(id string) bool {
		_, has := listed.failures[id]
		return has
	}
	if isListed(id) {
		return []string{id}, nil
	}
	parts := lists.Filter(strings.Split(strings.ReplaceAll(id, ", ", ","), ","), isListed)
	if len(parts) == 0 {
		return nil, nil
	}
	stored, err := target.New(listed.generation, nil, n.options.Cluster, n.options.PageSize, n.options.Log).FetchVersions(ctx, []string{id})
	if err != nil || stored[0].Body != nil {
		return nil, err
	}
	return parts, nil
}

// readLiveFailures starts again if an alias has moved meanwhile, since a retired generation's list is cleared.
func (n *Node) readLiveFailures(ctx context.Context, name string) ([]generationFailures, error) {
	aliases, err := n.Named(name)
	if err != nil {
		return nil, err
	}
	live, err := n.liveGenerations(ctx, aliases)
	if err != nil {
		return nil, err
	}
	counts, err := n.options.Store.CountFailures(ctx)
	if err != nil {
		return nil, err
	}
	var all []generationFailures
	for index, g := range live {
		if counts[index] == 0 {
			continue
		}
		listed := generationFailures{g, map[string]model.Failure{}}
		if err := n.eachFailure(ctx, index, func(f model.Failure) { listed.failures[f.ID] = f }); err != nil {
			return nil, err
		}
		all = append(all, listed)
	}
	after, err := n.liveGenerations(ctx, aliases)
	if err == nil && !slices.Equal(slices.Sorted(maps.Keys(live)), slices.Sorted(maps.Keys(after))) {
		return n.readLiveFailures(ctx, name)
	}
	return all, err
}

// liveGenerations returns those of the aliases, by their indexes' names.
func (n *Node) liveGenerations(ctx context.Context, aliases []string) (map[string]model.Generation, error) {
	doc, _, err := n.options.Store.State().Load(ctx)
	s, live := state.New(doc, job.Traits), map[string]model.Generation{}
	for _, alias := range aliases {
		if g, exists := s.Live(alias); exists {
			live[g.Index()] = g
		}
	}
	return live, err
}

func (n *Node) eachFailure(ctx context.Context, index string, visit func(model.Failure)) error {
	return n.options.Store.Failures(ctx, index, func(page []model.Failure) error {
		for _, failure := range page {
			visit(failure)
		}
		return nil
	})
}
