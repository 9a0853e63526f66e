package engine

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
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Under OpenSearch's segment replication a refresh covers only the primaries, and replicas copy
// the result later. So Tidemark's own searches go to the primaries, and Refresh waits for
// the replicas, which answer the application's. A real-time GET goes to the primary by itself.
const (
	replicationType = "index.replication.type"
	PrimariesOnly   = "_primary"
)

func CopiesSegments(settings rawjson.Object) bool {
	return strings.EqualFold(settings.Text(replicationType), "segment")
}

// segmentReplicated returns those of the indexes that have segment replication.
func (c *Client) segmentReplicated(ctx context.Context, indexes ...string) ([]string, error) {
	var found map[string]struct{ Settings rawjson.Object }
	request := esapi.IndicesGetSettingsRequest{Index: rest.InPath(indexes...), Name: []string{replicationType}, FlatSettings: new(true)}
	if err := c.Call(ctx, request, &found); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(index string) bool { return !CopiesSegments(found[index].Settings) }), nil
}

// FreshCopies returns the preference under which a search of the index sees its last refresh.
func (c *Client) FreshCopies(ctx context.Context, index string) (string, error) {
	lagging, err := c.segmentReplicated(ctx, index)
	if len(lagging) == 0 {
		return "", err
	}
	return PrimariesOnly, nil
}

// longestReplicaPause is shorter than the default refresh interval, so that no refresh of a primary goes unseen.
const longestReplicaPause = 500 * time.Millisecond

// AwaitReplicas follows a refresh, and returns once the replicas show what the primaries showed then.
//
// It takes two checks, in this order. The primaries' statistics count a replica as current once its
// files are sent, before it searches them, and omit one that has copied nothing yet. The segments
// that a replica searches do not tell whether older ones are still on their way to it.
func (c *Client) AwaitReplicas(ctx context.Context, indexes []string) error {
	refreshed := time.Now()
	indexes, err := c.segmentReplicated(ctx, indexes...)
	if err != nil || len(indexes) == 0 {
		return err
	}
	err = c.pollReplicas(ctx, func(time.Duration) (string, error) {
		return c.replicaLackingFiles(ctx, indexes, time.Since(refreshed))
	})
	if err != nil {
		return err
	}
	progress := replicaProgress{}
	return c.pollReplicas(ctx, func(lastPause time.Duration) (string, error) {
		if lastPause == longestReplicaPause {
			// A replica can search a merged segment that its primary shows only after another refresh.
			if err := c.RefreshEach(ctx, indexes); err != nil {
				return "", err
			}
		}
		shards, err := c.readCopies(ctx, indexes)
		return progress.replicaBehind(shards), err
	})
}

// pollReplicas calls findBehind until it names no replica.
func (c *Client) pollReplicas(ctx context.Context, findBehind func(lastPause time.Duration) (string, error)) error {
	started, warned := time.Now(), false
	for pause := time.Duration(0); ; {
		behind, err := findBehind(pause)
		if err != nil || behind == "" {
			return err
		}
		if !warned && time.Since(started) > c.ServerWait() {
			c.Log.Warn("waiting for a replica to copy its primary's segments; see GET _cat/segment_replication", "replica", behind)
			warned = true
		}
		pause = min(max(pause*3/2, 10*time.Millisecond), longestReplicaPause)
		if err := async.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// replicaLackingFiles names a replica that has not been sent a refresh of at least that age, or returns "".
// Under steady writes a replica may never have the very latest.
func (c *Client) replicaLackingFiles(ctx context.Context, indexes []string, age time.Duration) (string, error) {
	var replicas []struct {
		Shard       string `json:"shardId"`
		Node        string `json:"target_node"`
		Checkpoints int    `json:"checkpoints_behind,string"`
		LagMillis   int64  `json:"current_lag,string"`
	}
	err := c.Call(ctx, openSearchRequest{
		method: http.MethodGet, path: "/_cat/segment_replication/" + strings.Join(indexes, ","),
		query: url.Values{"format": {"json"}, "time": {"ms"}},
	}, &replicas)
	for _, r := range replicas {
		if r.Checkpoints > 0 && mayLackRefresh(time.Duration(r.LagMillis)*time.Millisecond, age) {
			return fmt.Sprintf("%s on %s", r.Shard, r.Node), err
		}
	}
	return "", err
}

// lagMargin allows for a busy primary that starts to count a replica's lag late.
const lagMargin = 3 * time.Second

// mayLackRefresh judges a replica that is behind. A lag of zero says nothing: it is given whenever no bytes are missing.
func mayLackRefresh(lag, age time.Duration) bool { return lag == 0 || lag+lagMargin >= age }
