package document

import (
	"context"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/sink/internal/rest"
)

// ownSearches is the group in which the engine's statistics count our searches apart.
const ownSearches = "tidemark"

type searchCount struct {
	Queries int64 `json:"query_total"`
}

// CountSearches implements model.SearchWatcher. The engine counts a search once for each shard.
func (c *Client) CountSearches(ctx context.Context, indexes []string) (count int64, _ error) {
	for _, batch := range rest.FittingPath(indexes) {
		var reply struct {
			All struct {
				Total struct {
					Search struct {
						searchCount
						Groups map[string]searchCount
					}
				}
			} `json:"_all"`
		}
		err := c.engine.Call(ctx, esapi.IndicesStatsRequest{
			Index: rest.InPath(batch...), Metric: []string{"search"}, Groups: []string{ownSearches}, Level: "cluster", FilterPath: []string{"_all.total.search"},
		}, &reply)
		if err != nil {
			return 0, rest.Wrap(err, "count the searches")
		}
		all := reply.All.Total.Search
		count += all.Queries - all.Groups[ownSearches].Queries
	}
	return count, nil
}

// Probe implements model.SearchWatcher.
func (c *Client) Probe(ctx context.Context, index string) error {
	_, err := c.Search(ctx, index, "", SearchBody{})
	return rest.Wrap(err, "search %s", index)
}
