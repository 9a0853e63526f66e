// Package engine creates, reads and changes any index, whichever pipeline it belongs to.
// What only some engines need is in differences.go, and segment replication in replicas.go.
package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/sink/internal/mapping"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Client adds the APIs of indexes to a connection.
type Client struct {
	*rest.Client
	// serverless is nil until the cluster has said what it is.
	serverless atomic.Pointer[bool]
}

// Outline is what tells one index from another.
type Outline struct {
	Aliases  AliasSet
	Mappings struct {
		Meta rawjson.Object `json:"_meta"`
	}
	Settings struct {
		Index struct {
			Hazards
			ingestSettings
			UUID        string
			Replication struct{ Type string }
			// History is new after a restore over the index, which keeps the UUID.
			History struct{ UUID string }
		}
	}
}

// Identity changes when the index is created again or restored.
func (o Outline) Identity() string {
	if history := o.Settings.Index.History.UUID; history != "" {
		return o.Settings.Index.UUID + "/" + history
	}
	return o.Settings.Index.UUID
}

// Outlines returns the indexes that names or patterns lead to, closed and hidden ones too.
func (c *Client) Outlines(ctx context.Context, patterns ...string) (map[string]Outline, error) {
	var found map[string]Outline
	err := c.Call(ctx, esapi.IndicesGetRequest{
		Index: rest.InPath(patterns...), ExpandWildcards: "all",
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

// OutlineOf is empty for an index that is missing, which the leader notices elsewhere.
func (c *Client) OutlineOf(ctx context.Context, index string) (Outline, error) {
	found, err := c.Outlines(ctx, index)
	if rest.HasCause(err, rest.IndexNotFound) {
		return Outline{}, nil
	}
	return found[index], rest.Wrap(err, "look up %s", index)
}

func (c *Client) ActualMapping(ctx context.Context, index string) (mapping.Mapping, error) {
	var found map[string]struct{ Mappings mapping.Mapping }
	if err := c.Call(ctx, esapi.IndicesGetMappingRequest{Index: rest.InPath(index)}, &found); err != nil {
		return mapping.Mapping{}, rest.Wrap(err, "read the mapping of %s", index)
	}
	actual, ok := found[index]
	if !ok {
		return mapping.Mapping{}, fmt.Errorf("the cluster's answer has no mapping for %s", index)
	}
	return actual.Mappings, nil
}

func (c *Client) PutMapping(ctx context.Context, index string, m mapping.Mapping) error {
	body, err := rest.JSONBody(m)
	if err != nil {
		return err
	}
	return c.Change(ctx, esapi.IndicesPutMappingRequest{Index: rest.InPath(index), Body: body, Timeout: c.ServerWait()})
}

// DeleteIndex counts an index that is missing as deleted.
func (c *Client) DeleteIndex(ctx context.Context, index string) error {
	if problem := CharacterProblem(index); problem != "" {
		return &model.FatalError{Err: fmt.Errorf("will not delete %q, which is not the name of one index: %s", index, problem)}
	}
	err := c.Change(ctx, esapi.IndicesDeleteRequest{Index: rest.InPath(index), Timeout: c.ServerWait()})
	if rest.HasCause(err, rest.IndexNotFound) {
		return nil
	}
	return rest.Wrap(err, "delete %s", index)
}

type health struct {
	Status       string
	DataNodes    int `json:"number_of_data_nodes"`
	Initializing int `json:"initializing_shards"`
	Unassigned   int `json:"unassigned_shards"`
}

// AwaitShards gives up on replicas that no node starts to copy during a whole wait.
func (c *Client) AwaitShards(ctx context.Context, index string) error {
	h, err := c.awaitHealth(ctx, index, "yellow")
	if err == nil && h.Status == "yellow" && h.DataNodes > 1 {
		h, err = c.awaitHealth(ctx, index, "green")
	}
	switch {
	case err != nil:
		return err
	case h.Status == "green":
	case h.Status != "yellow" || h.Initializing > 0:
		return fmt.Errorf("its health is %q, with %s starting and %d unassigned", h.Status, plural.Of(h.Initializing, "shard"), h.Unassigned)
	case h.DataNodes > 1:
		c.Log.Warn("going on without replicas that no node takes; see GET _cluster/allocation/explain", "index", index, "unassigned", h.Unassigned)
	}
	return nil
}

func (c *Client) awaitHealth(ctx context.Context, index, status string) (h health, err error) {
	err = c.Call(ctx, esapi.ClusterHealthRequest{Index: rest.InPath(index), WaitForStatus: status, Timeout: c.ServerWait()}, &h)
	if late, ok := errors.AsType[*rest.StatusError](err); ok && late.Status == http.StatusRequestTimeout {
		err = c.Decode(late.Body, &h)
	}
	return h, err
}

// RefreshEach refreshes the indexes. Under segment replication that covers only their primaries.
func (c *Client) RefreshEach(ctx context.Context, indexes []string) error {
	// One at a time: a joint answer would hide an index with no shard running.
	for _, index := range indexes {
		var reply struct {
			Shards rest.ShardReport `json:"_shards"`
		}
		err := c.Call(ctx, esapi.IndicesRefreshRequest{Index: rest.InPath(index)}, &reply)
		// The total includes unassigned replicas. A copy refreshes when it starts.
		if err == nil && (reply.Shards.Failed > 0 || reply.Shards.Successful == 0) {
			err = reply.Shards.Shortfall()
		}
		if err != nil {
			return rest.Wrap(err, "refresh %s", index)
		}
	}
	return nil
}
