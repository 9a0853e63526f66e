package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
)

// outline is what tells one index from another.
type outline struct {
	Aliases  aliasSet
	Mappings struct {
		Meta object `json:"_meta"`
	}
	Settings struct {
		Index struct {
			hazards
			ingestSettings
			UUID        string
			Replication struct{ Type string }
			// History is new after a restore over the index, which keeps the UUID.
			History struct{ UUID string }
		}
	}
}

// identity changes when the index is created again or restored.
func (o outline) identity() string {
	if history := o.Settings.Index.History.UUID; history != "" {
		return o.Settings.Index.UUID + "/" + history
	}
	return o.Settings.Index.UUID
}

// onOpenSearch goes by a setting that only OpenSearch has, and gives to every index.
func (o outline) onOpenSearch() bool { return o.Settings.Index.Replication.Type != "" }

func (c *Client) outlines(ctx context.Context, patterns ...string) (map[string]outline, error) {
	var found map[string]outline
	err := c.call(ctx, esapi.IndicesGetRequest{
		Index: inPath(patterns...), ExpandWildcards: "all",
		FilterPath: []string{
			"*.aliases", "*.mappings._meta", "*.settings.index.uuid", "*.settings.index.history",
			"*.settings.index.translog.durability", "*.settings.index.lifecycle.name", "*.settings.index.replication.type",
			"*.settings.index.default_pipeline", "*.settings.index.final_pipeline",
		},
	}, &found)
	if err != nil {
		return nil, err
	}
	return found, c.addUUIDs(ctx, found, patterns)
}

// Describe implements model.Cluster.
func (c *Client) Describe(ctx context.Context, alias string) ([]model.IndexInfo, error) {
	f, err := c.family(ctx, alias)
	if err != nil {
		return nil, err
	}
	var indexes []model.IndexInfo
	for _, name := range f.names() {
		index := f.outlines[name]
		info := model.IndexInfo{Name: name, Identity: index.identity(), HasAlias: f.has(name, alias), Copy: f.copies[name]}
		owner := headOf(index.Mappings.Meta).Pipeline
		info.OtherPipeline = owner != "" && owner != c.name
		if info.Definition, err = definitionOf(name, f.marks[name]); err != nil {
			return nil, err
		}
		if info.Databases, err = databasesOf(name, f.marks[name]); err != nil {
			return nil, err
		}
		if info.Definition != nil {
			*info.Definition = c.upgraded(alias, *info.Definition, f.marks[name].Format)
			info.MayBeCopy = f.marks[name].Index == ""
		}
		indexes = append(indexes, info)
	}
	return indexes, nil
}

func definitionOf(index string, m *mark) (*model.Definition, error) {
	if m == nil {
		return nil, nil
	}
	var definition model.Definition
	if err := json.Unmarshal([]byte(m.Definition), &definition); err != nil {
		return nil, damagedMark(index, err)
	}
	return &definition, nil
}

// Create implements model.Cluster. It succeeds if the pipeline has already
// created the index.
func (c *Client) Create(ctx context.Context, g model.Generation, fields []model.Field) error {
	err := c.unroutable(ctx, g.Alias, g.Definition)
	if err != nil {
		return err
	}
	var yielding aliasSet
	if g.Role == model.Building {
		if yielding, err = c.yieldingAliases(ctx, g.Alias); err != nil {
			return err
		}
	}
	err = c.offer(g.Alias, g.Definition, fields, func(b blueprint) error {
		if err := cmp.Or(b.routingProblem(g.Alias, g.Definition), b.sourceProblem(g.Alias)); err != nil && g.Identity == "" {
			return err
		}
		for _, name := range pipelinesIn(b.Settings) {
			// A user who may not read pipelines can still write through them.
			if err := c.pipelineProblem(ctx, "indexes."+g.Alias, name); err != nil && !hasStatus(err, http.StatusForbidden) {
				return err
			}
		}
		b, err := b.named(g.Index())
		if err != nil {
			return err
		}
		b.Aliases = yielding
		return c.createIndex(ctx, "indexes."+g.Alias, g.Index(), b)
	})
	switch {
	case hasCause(err, indexExists):
		if _, _, err := c.ownIndex(ctx, g); err != nil {
			return err
		}
	case model.IsError[*model.ConfigError](err):
		return err
	case hasCause(err, "invalid_index_name_exception"):
		return model.Misconfigured("indexes."+g.Alias, "choose another name: %v", err)
	case refusal(err) != nil:
		return cmp.Or(c.templateProblem(ctx, "indexes."+g.Alias, g.Index(), routesAll(g.Definition)), blameDefinition(err, g.Alias, g.Definition))
	case err != nil:
		return wrap(err, "create %s", g.Index())
	}
	if g.Role != model.Building {
		return nil
	}
	return wrap(c.startLoading(ctx, g), "set %s up for loading", g.Index())
}

// createIndex blames key for a template that it cannot override.
func (c *Client) createIndex(ctx context.Context, key, index string, b blueprint) error {
	err := negotiate(b.overridingTemplates(c.inheritance(ctx, index).settings), func(b blueprint) error {
		body, err := jsonBody(b)
		if err != nil {
			return err
		}
		return c.change(ctx, esapi.IndicesCreateRequest{Index: url.PathEscape(index), Body: body, Timeout: c.serverWait()})
	})
	if err != nil {
		return err
	}
	return c.refuseAlteredSource(ctx, key, index, b)
}

// ownIndex returns the outline and mark of a generation, which must be ours.
func (c *Client) ownIndex(ctx context.Context, g model.Generation) (outline, *mark, error) {
	found, err := c.outlines(ctx, g.Index())
	if err != nil {
		return outline{}, nil, wrap(err, "look up %s", g.Index())
	}
	index := found[g.Index()]
	m, err := c.markOf(g.Index(), index.Mappings.Meta)
	switch {
	case m != nil || err != nil:
	case g.Identity != "":
		// A write brought it back after it was deleted, which the leader is about to notice.
		err = fmt.Errorf("index %s is no longer the one that the pipeline created", g.Index())
	default:
		err = model.Misconfigured("indexes."+g.Alias, "index %q exists, and this pipeline did not create it; delete it or choose another name", g.Index())
	}
	return index, m, err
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

// AddFields implements model.Cluster. A field that is mapped keeps its type.
func (c *Client) AddFields(ctx context.Context, g model.Generation, fields []model.Field) error {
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
		return model.Misconfigured(configKey(g.Alias, "mappings"), "%s cannot map the table's new columns: %s", g.Index(), refused.text)
	}
	return wrap(err, "add fields to %s", g.Index())
}

// DeleteIndex implements model.Cluster. An index that is missing counts as deleted.
func (c *Client) DeleteIndex(ctx context.Context, index string) error {
	if problem := characterProblem(index); problem != "" {
		return &model.FatalError{Err: fmt.Errorf("will not delete %q, which is not the name of one index: %s", index, problem)}
	}
	err := c.change(ctx, esapi.IndicesDeleteRequest{Index: inPath(index), Timeout: c.serverWait()})
	if hasCause(err, indexNotFound) {
		return nil
	}
	return wrap(err, "delete %s", index)
}

// Refresh implements model.Cluster.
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
	for _, batch := range fittingPath(indexes) {
		if err := c.awaitReplicas(ctx, batch); err != nil {
			return wrap(err, "wait for the replicas")
		}
	}
	return nil
}
