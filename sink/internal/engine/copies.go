package engine

import (
	"context"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/sink/internal/rest"
)

type shardID struct {
	index  string
	number int
}

// searchView is what one copy of a shard searches.
type searchView struct {
	// segments are the sorted names of those that have a live document.
	segments  []string
	documents int64
}

// shardCopies is one reading of a shard's copies, each known by the id of its node.
type shardCopies struct {
	// primaryNode is empty if the primary did not answer.
	primaryNode string
	primary     searchView
	// replicas has nil for one that has yet to start.
	replicas map[string]*searchView
}

// copiesReading is one reading of the shards of some indexes.
type copiesReading map[shardID]*shardCopies

func (r copiesReading) shard(index string, number int) *shardCopies {
	id := shardID{index, number}
	if r[id] == nil {
		r[id] = &shardCopies{replicas: map[string]*searchView{}}
	}
	return r[id]
}

// readCopies finds what each copy of the indexes' shards searches. In this order a replica that
// starts meanwhile is not missed, and no replica's count is older than its list of segments.
func (c *Client) readCopies(ctx context.Context, indexes []string) (copiesReading, error) {
	reading := copiesReading{}
	if err := c.addRecoveredReplicas(ctx, indexes, reading); err != nil {
		return nil, err
	}
	if err := c.addSegments(ctx, indexes, reading); err != nil {
		return nil, err
	}
	return reading, c.addReplicaCounts(ctx, indexes, reading)
}

// addRecoveredReplicas adds the replicas that have started or are about to. One at an earlier
// stage of its recovery will fetch the primary's latest segments before it starts.
func (c *Client) addRecoveredReplicas(ctx context.Context, indexes []string, reading copiesReading) error {
	var reply map[string]struct {
		Shards []struct {
			ID      int
			Primary bool
			Stage   string
			Target  struct{ ID string }
		}
	}
	err := c.Call(ctx, esapi.IndicesRecoveryRequest{Index: rest.InPath(indexes...)}, &reply)
	for index, recoveries := range reply {
		for _, r := range recoveries.Shards {
			if !r.Primary && (r.Stage == "FINALIZE" || r.Stage == "DONE") {
				reading.shard(index, r.ID).replicas[r.Target.ID] = nil
			}
		}
	}
	return err
}

// listedCopy is a copy of a shard in the answer of _segments or of _stats.
type listedCopy struct {
	Routing struct {
		Primary bool
		Node    string
	}
	Segments map[string]struct {
		Documents int64 `json:"num_docs"`
		Search    bool
	}
	Docs struct{ Count int64 }
}

func (c *Client) listCopies(ctx context.Context, request esapi.Request, reading copiesReading, visit func(*shardCopies, listedCopy)) error {
	var reply struct {
		Shards  rest.ShardReport `json:"_shards"`
		Indices map[string]struct{ Shards map[int][]listedCopy }
	}
	if err := c.Call(ctx, request, &reply); err != nil {
		return err
	}
	if reply.Shards.Failed > 0 {
		return reply.Shards.Shortfall()
	}
	for index, listed := range reply.Indices {
		for number, copies := range listed.Shards {
			for _, one := range copies {
				visit(reading.shard(index, number), one)
			}
		}
	}
	return nil
}

func (c *Client) addSegments(ctx context.Context, indexes []string, reading copiesReading) error {
	return c.listCopies(ctx, esapi.IndicesSegmentsRequest{Index: rest.InPath(indexes...)}, reading, func(shard *shardCopies, one listedCopy) {
		var view searchView
		for name, segment := range one.Segments {
			if segment.Search && segment.Documents > 0 {
				view.segments = append(view.segments, name)
				view.documents += segment.Documents
			}
		}
		slices.Sort(view.segments)
		if one.Routing.Primary {
			shard.primaryNode, shard.primary = one.Routing.Node, view
			delete(shard.replicas, one.Routing.Node) // a promoted replica's recovery still calls it a replica
		} else {
			shard.replicas[one.Routing.Node] = &view
		}
	})
}

// addReplicaCounts corrects the replicas' numbers of documents: in _segments they include the deleted ones.
func (c *Client) addReplicaCounts(ctx context.Context, indexes []string, reading copiesReading) error {
	request := esapi.IndicesStatsRequest{Index: rest.InPath(indexes...), Metric: []string{"docs"}, Level: "shards"}
	return c.listCopies(ctx, request, reading, func(shard *shardCopies, one listedCopy) {
		if view := shard.replicas[one.Routing.Node]; view != nil {
			view.documents = one.Docs.Count
		}
	})
}
