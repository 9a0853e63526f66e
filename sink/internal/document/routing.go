package document

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/plural"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

const (
	// maxGets bounds one request for copies.
	maxGets = 10_000
	// triesPerShard leaves a chance of e^-40 that a shard is not reached.
	triesPerShard = 40
)

// knownRoutings is the result of ShardRoutings for one index, which holds as long as its UUID.
type knownRoutings struct {
	// mu makes the lanes share one search.
	mu       sync.Mutex
	uuid     string
	routings []string
}

// ShardRoutings returns routings that between them take any id to every shard of the index, once each.
func (c *Client) ShardRoutings(ctx context.Context, index string) ([]string, error) {
	settings, err := c.engine.ActualSettings(ctx, index)
	if err != nil {
		return nil, err
	}
	shards, uuid := settings.Number(engine.ShardCount, 0), settings.Text("index.uuid")
	if shards == 0 || uuid == "" {
		return nil, fmt.Errorf("the cluster does not say how many shards %s has, or its UUID", index)
	}
	entry, _ := c.routings.LoadOrStore(index, &knownRoutings{})
	known := entry.(*knownRoutings)
	known.mu.Lock()
	defer known.mu.Unlock()
	if known.uuid != uuid {
		routings, err := c.findRoutings(ctx, index, shards, settings.Number(engine.PartitionSize, 1))
		if err != nil {
			return nil, rest.Wrap(err, "find the shards of %s", index)
		}
		known.uuid, known.routings = uuid, routings
	}
	return slices.Clone(known.routings), nil
}

// findRoutings asks the engine where numbers lead, because the hash is its own business.
// In a partitioned index a routing leads to a run of shards, in which the id picks the
// place. One routing for each run then takes an id to each shard.
func (c *Client) findRoutings(ctx context.Context, index string, shards, partition int) (routings []string, _ error) {
	seen := map[string]bool{}
	for try := 0; len(routings) < shards; try++ {
		if try == shards*triesPerShard {
			return nil, fmt.Errorf("%d routings lead to only %d of its %d shards", try, len(routings), shards)
		}
		var reply struct{ Shards [][]struct{ Shard int } }
		routing := strconv.Itoa(try)
		request := esapi.SearchShardsRequest{Index: rest.InPath(index), Routing: routing, FilterPath: []string{"shards.shard"}}
		if err := c.engine.Call(ctx, request, &reply); err != nil {
			return nil, err
		}
		var run []int
		for _, copies := range reply.Shards {
			if len(copies) > 0 {
				run = append(run, copies[0].Shard)
			}
		}
		if len(run) == 0 {
			return nil, fmt.Errorf("the routing %s leads to no shard that is running", routing)
		} else if len(run) != partition {
			return nil, fmt.Errorf("the routing %s leads to %s, not %d; unless a shard is down, set %s to %d under settings and rebuild",
				routing, plural.Of(len(run), "shard"), partition, engine.RoutingShards, shards)
		}
		slices.Sort(run)
		if name := fmt.Sprint(run); !seen[name] {
			seen[name], routings = true, append(routings, routing)
		}
	}
	return routings, nil
}

// Copies returns what each id has on the shards that the search reaches, refreshed or not.
func (c *Client) Copies(ctx context.Context, index string, ids, routings []string, search model.FetchOptions) ([][]model.Copy, error) {
	var places []int
	for i, id := range ids {
		if idProblem(id) == "" {
			places = append(places, i)
		}
	}
	copies, size, each := make([][]model.Copy, len(ids)), int64(0), len(routings)
	for chunk := range slices.Chunk(places, max(1, maxGets/max(1, each))) {
		options := GetOptions{FetchOptions: search}
		var asked []string
		for _, place := range chunk {
			asked, options.routings = append(asked, slices.Repeat(ids[place:place+1], each)...), append(options.routings, routings...)
		}
		documents, err := c.Get(ctx, index, asked, options)
		if err != nil {
			return nil, rest.Wrap(err, "read from %s", index)
		}
		for i, d := range documents {
			if place := chunk[i/each]; *d.Found {
				stored := d.stored()
				stored.Routing = d.Routing
				copies[place], size = append(copies[place], model.Copy{Stored: stored, Via: options.routings[i]}), size+int64(len(d.Source))
			}
		}
		if search.MaxBytes > 0 && size > search.MaxBytes {
			return nil, model.ErrBatchTooLarge
		}
	}
	return copies, nil
}
