package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/pipeline"
)

// outline is what tells one index from another.
type outline struct {
	Aliases  object
	Mappings struct {
		Meta object `json:"_meta"`
	}
	Settings struct {
		Index struct {
			UUID string
			// History is new after a restore over the index, which keeps the UUID.
			History struct{ UUID string }
		}
	}
}

func (c *Client) outlines(ctx context.Context, patterns ...string) (map[string]outline, error) {
	var found map[string]outline
	err := c.call(ctx, esapi.IndicesGetRequest{
		Index: inPath(patterns...), ExpandWildcards: "all",
		FilterPath: []string{"*.aliases", "*.mappings._meta", "*.settings.index.uuid", "*.settings.index.history"},
	}, &found)
	return found, err
}

// Describe implements pipeline.Cluster.
func (c *Client) Describe(ctx context.Context, alias string) ([]pipeline.IndexInfo, error) {
	if problem := nameProblem(alias); problem != "" {
		return nil, pipeline.Misconfigured("indexes."+alias, "this cannot name an index: %s", problem)
	}
	// Not ignore_unavailable: it would show an index that we may not see as deleted.
	found, err := c.outlines(ctx, alias, alias+"-*")
	if hasCause(err, indexNotFound) {
		found, err = c.outlines(ctx, alias+"-*")
	}
	if err != nil {
		return nil, wrap(err, "look up %s", alias)
	}
	var indexes []pipeline.IndexInfo
	for _, name := range slices.Sorted(maps.Keys(found)) {
		index := found[name]
		_, hasAlias := index.Aliases[alias]
		if name != alias && !hasAlias && !isGeneration(alias, name) {
			continue
		}
		info := pipeline.IndexInfo{Name: name, Identity: index.Settings.Index.UUID, HasAlias: hasAlias}
		if info.Identity == "" {
			return nil, fmt.Errorf("look up %s: the answer has no uuid for %s", alias, name)
		}
		if history := index.Settings.Index.History.UUID; history != "" {
			info.Identity += "/" + history
		}
		if info.Definition, err = c.definitionOf(name, index.Mappings.Meta); err != nil {
			return nil, err
		}
		indexes = append(indexes, info)
	}
	return indexes, nil
}

func (c *Client) definitionOf(index string, meta object) (*pipeline.Definition, error) {
	m, err := c.markOf(index, meta)
	if m == nil || m.Definition == "" {
		return nil, err
	}
	var definition pipeline.Definition
	if err := json.Unmarshal([]byte(m.Definition), &definition); err != nil {
		return nil, damagedMark(index, err)
	}
	return &definition, nil
}

// Create implements pipeline.Cluster. It succeeds if the pipeline has already
// created the index.
func (c *Client) Create(ctx context.Context, g pipeline.Generation, fields []pipeline.Field) error {
	err := c.offer(g.Alias, g.Definition, fields, func(b blueprint) error { return c.createIndex(ctx, g.Index(), b) })
	switch {
	case hasCause(err, indexExists):
		if _, _, err := c.ownIndex(ctx, g); err != nil {
			return err
		}
	case hasCause(err, "invalid_index_name_exception"):
		return pipeline.Misconfigured("indexes."+g.Alias, "choose another name: %v", err)
	case refusal(err) != nil:
		return blameDefinition(err, g.Alias, g.Definition)
	case err != nil:
		return wrap(err, "create %s", g.Index())
	}
	if g.Role != pipeline.Building {
		return nil
	}
	return wrap(c.startLoading(ctx, g), "set %s up for loading", g.Index())
}

func (c *Client) createIndex(ctx context.Context, index string, b blueprint) error {
	body, err := jsonBody(b)
	if err != nil {
		return err
	}
	return c.change(ctx, esapi.IndicesCreateRequest{Index: url.PathEscape(index), Body: body, Timeout: c.serverWait()})
}

// ownIndex returns the _meta and mark of a generation, which must be ours.
func (c *Client) ownIndex(ctx context.Context, g pipeline.Generation) (object, *mark, error) {
	found, err := c.outlines(ctx, g.Index())
	if err != nil {
		return nil, nil, wrap(err, "look up %s", g.Index())
	}
	meta := found[g.Index()].Mappings.Meta
	m, err := c.markOf(g.Index(), meta)
	switch {
	case m != nil || err != nil:
	case g.Identity != "":
		// A write brought it back after it was deleted, which the leader is about to notice.
		err = fmt.Errorf("index %s is no longer the one that the pipeline created", g.Index())
	default:
		err = pipeline.Misconfigured("indexes."+g.Alias, "index %q exists, and this pipeline did not create it; delete it or choose another name", g.Index())
	}
	return meta, m, err
}

func (c *Client) actualMapping(ctx context.Context, index string) (mapping, error) {
	var found map[string]struct{ Mappings mapping }
	if err := c.call(ctx, esapi.IndicesGetMappingRequest{Index: inPath(index)}, &found); err != nil {
		return mapping{}, wrap(err, "read the mapping of %s", index)
	}
	actual, ok := found[index]
	if !ok {
		return mapping{}, fmt.Errorf("the cluster's answer has no mapping for %s", index)
	}
	return actual.Mappings, nil
}

func (c *Client) putMapping(ctx context.Context, index string, m mapping) error {
	body, err := jsonBody(m)
	if err != nil {
		return err
	}
	return c.change(ctx, esapi.IndicesPutMappingRequest{Index: inPath(index), Body: body, Timeout: c.serverWait()})
}

// AddFields implements pipeline.Cluster. A field that is mapped keeps its type.
func (c *Client) AddFields(ctx context.Context, g pipeline.Generation, fields []pipeline.Field) error {
	actual, err := c.actualMapping(ctx, g.Index())
	if err != nil {
		return err
	}
	err = c.offer(g.Alias, g.Definition, fields, func(b blueprint) error {
		unknown := b.Mappings.unknownTo(actual)
		if len(unknown) == 0 {
			return nil
		}
		return c.putMapping(ctx, g.Index(), mapping{properties: unknown})
	})
	if refused := refusal(err); refused != nil {
		return pipeline.Misconfigured(configKey(g.Alias, "mappings"), "%s cannot map the table's new columns: %s", g.Index(), refused.text)
	}
	return wrap(err, "add fields to %s", g.Index())
}

type aliasAction struct {
	Add         *aliasTarget `json:"add,omitempty"`
	Remove      *aliasTarget `json:"remove,omitempty"`
	RemoveIndex *aliasTarget `json:"remove_index,omitempty"`
}

type aliasTarget struct {
	Index  string `json:"index"`
	Alias  string `json:"alias,omitempty"`
	Filter *query `json:"filter,omitempty"`
}

// PointAlias implements pipeline.Cluster.
func (c *Client) PointAlias(ctx context.Context, g pipeline.Generation, replace bool) error {
	indexes, err := c.Describe(ctx, g.Alias)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(indexes, func(i pipeline.IndexInfo) bool { return i.Name == g.Index() && i.Definition != nil }) {
		return fmt.Errorf("cannot point %s at %s: that index was deleted", g.Alias, g.Index())
	}
	var actions []aliasAction
	for _, index := range indexes {
		switch {
		case index.Name == g.Alias && replace:
			actions = append(actions, aliasAction{RemoveIndex: &aliasTarget{Index: index.Name}})
		case index.Name == g.Alias:
			return pipeline.Misconfigured("indexes."+g.Alias, "an index has that name; take it over with `tidemark rebuild %s --adopt`", g.Alias)
		case index.HasAlias && index.Name != g.Index():
			actions = append(actions, aliasAction{Remove: &aliasTarget{Index: index.Name, Alias: g.Alias}})
		}
	}
	add := &aliasTarget{Index: g.Index(), Alias: g.Alias}
	if field := g.Definition.ExpiresAt; field != "" {
		add.Filter = new(unexpired(field))
	}
	err = c.updateAliases(ctx, append(actions, aliasAction{Add: add}))
	if refused := refusal(err); refused != nil {
		return pipeline.Misconfigured("indexes."+g.Alias, "the cluster refuses the alias: %s", refused.text)
	}
	return wrap(err, "point %s at %s", g.Alias, g.Index())
}

func (c *Client) updateAliases(ctx context.Context, actions []aliasAction) error {
	body, err := jsonBody(map[string][]aliasAction{"actions": actions})
	if err != nil {
		return err
	}
	return c.change(ctx, esapi.IndicesUpdateAliasesRequest{Body: body, Timeout: c.serverWait()})
}

// DeleteIndex implements pipeline.Cluster. An index that is missing counts as deleted.
func (c *Client) DeleteIndex(ctx context.Context, index string) error {
	if problem := characterProblem(index); problem != "" {
		return &pipeline.FatalError{Err: fmt.Errorf("will not delete %q, which is not the name of one index: %s", index, problem)}
	}
	err := c.change(ctx, esapi.IndicesDeleteRequest{Index: inPath(index), Timeout: c.serverWait()})
	if hasCause(err, indexNotFound) {
		return nil
	}
	return wrap(err, "delete %s", index)
}

// Refresh implements pipeline.Cluster.
func (c *Client) Refresh(ctx context.Context, indexes []string) error {
	// One at a time: a joint answer would hide an index with no shard running.
	for _, index := range indexes {
		var reply struct {
			Shards shardReport `json:"_shards"`
		}
		err := c.call(ctx, esapi.IndicesRefreshRequest{Index: inPath(index)}, &reply)
		// The total includes unassigned replicas. A copy refreshes when it starts.
		if err == nil && (reply.Shards.Failed > 0 || reply.Shards.Successful == 0) {
			err = reply.Shards.shortfall()
		}
		if err != nil {
			return wrap(err, "refresh %s", index)
		}
	}
	return nil
}
