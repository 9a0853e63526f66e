package sink

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/async"
)

// Under OpenSearch's segment replication a refresh covers only the primaries, and replicas copy
// the result later. So Tidemark's own searches go to the primaries, and Refresh waits for
// the replicas, which answer the application's. A real-time GET goes to the primary by itself.
const (
	replicationType = "index.replication.type"
	primariesOnly   = "_primary"
)

func copiesSegments(settings object) bool {
	return strings.EqualFold(settings.text(replicationType), "segment")
}

// segmentReplicated returns those of the indexes that have segment replication.
func (c *Client) segmentReplicated(ctx context.Context, indexes ...string) ([]string, error) {
	var found map[string]struct{ Settings object }
	request := esapi.IndicesGetSettingsRequest{Index: inPath(indexes...), Name: []string{replicationType}, FlatSettings: new(true)}
	if err := c.call(ctx, request, &found); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(index string) bool { return !copiesSegments(found[index].Settings) }), nil
}

// freshCopies returns the preference under which a search of the index sees its last refresh.
func (c *Client) freshCopies(ctx context.Context, index string) (string, error) {
	lagging, err := c.segmentReplicated(ctx, index)
	if len(lagging) == 0 {
		return "", err
	}
	return primariesOnly, nil
}

// awaitReplicas follows a refresh, and returns once the replicas show what the primaries showed then.
func (c *Client) awaitReplicas(ctx context.Context, indexes []string) error {
	refreshed, warned := time.Now(), false
	lagging, err := c.segmentReplicated(ctx, indexes...)
	if err != nil || len(lagging) == 0 {
		return err
	}
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		behind, err := c.replicaBehind(ctx, lagging, time.Since(refreshed))
		if err != nil || behind == "" {
			return err
		}
		if !warned && time.Since(refreshed) > c.serverWait() {
			c.log.Warn("waiting for a replica to copy its primary's segments; see GET _cat/segment_replication", "replica", behind)
			warned = true
		}
		if err := async.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// replicaBehind names a replica that lacks a refresh of at least that age, or returns "".
// Under steady writes a replica may never have the very latest.
func (c *Client) replicaBehind(ctx context.Context, indexes []string, age time.Duration) (string, error) {
	var replicas []struct {
		Shard       string `json:"shardId"`
		Node        string `json:"target_node"`
		Checkpoints int    `json:"checkpoints_behind,string"`
		LagMillis   int64  `json:"current_lag,string"`
	}
	err := c.call(ctx, openSearchRequest{
		method: http.MethodGet, path: "/_cat/segment_replication/" + strings.Join(indexes, ","),
		query: url.Values{"format": {"json"}, "time": {"ms"}},
	}, &replicas)
	for _, r := range replicas {
		if r.Checkpoints > 0 && r.LagMillis >= age.Milliseconds() {
			return fmt.Sprintf("%s on %s", r.Shard, r.Node), err
		}
	}
	return "", err
}
