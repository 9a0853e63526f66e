package document

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

const (
	// maxCensusRanges is below the lowest default of search.max_buckets.
	maxCensusRanges = 8000
	// The replicas are asked so often, with these pauses, whether they have caught up with a count.
	replicaChecks, replicaPause = 20, 25 * time.Millisecond
)

// TakeCensus implements model.DocumentReader.
//
// It counts up to the lowest global checkpoint of the shards. Every copy has all the writes up to that, and
// no failover takes them back. The highest number that a search shows would not do: lower ones may be under way.
func (c *Client) TakeCensus(ctx context.Context, index string, leastWidth int) (model.Census, error) {
	census, err := c.takeCensus(ctx, index, int64(leastWidth))
	if err != nil {
		return model.Census{}, rest.Wrap(err, "count the documents of %s", index)
	}
	return census, nil
}

// NextSequence implements model.DocumentReader.
func (c *Client) NextSequence(ctx context.Context, index string) (int64, error) {
	next, _, err := c.nextSequence(ctx, index)
	if err != nil {
		return 0, rest.Wrap(err, "read the sequence numbers of %s", index)
	}
	return next, nil
}

func (c *Client) nextSequence(ctx context.Context, index string) (next int64, primaries []shardCopy, _ error) {
	settings, err := c.engine.ActualSettings(ctx, index)
	shards := settings.Number(engine.ShardCount, 0)
	if err != nil || shards == 0 { // Serverless hides its shards
		return 0, nil, err
	}
	if primaries, err = c.primaries(ctx, index, shards); err != nil {
		return 0, nil, err
	}
	next = math.MaxInt64
	for _, primary := range primaries {
		next = min(next, primary.Sequence.Replicated+1)
	}
	return next, primaries, nil
}

func (c *Client) takeCensus(ctx context.Context, index string, leastWidth int64) (model.Census, error) {
	end, before, err := c.nextSequence(ctx, index)
	if err != nil || end <= leastWidth {
		return model.Census{}, err
	}
	census := model.Census{End: end}
	census.Width = max(leastWidth, census.End/maxCensusRanges+1)
	if err := c.Refresh(ctx, []string{index}); err != nil {
		return census, err
	}
	if census.Documents, err = c.countRanges(ctx, index, census); err != nil {
		return census, err
	}
	return census, c.awaitReplicated(ctx, index, before)
}

func (c *Client) countRanges(ctx context.Context, index string, census model.Census) ([]int64, error) {
	preference, err := c.engine.FreshCopies(ctx, index)
	if err != nil {
		return nil, err
	}
	reply, err := c.Search(ctx, index, preference, SearchBody{
		Query:        new(sequencesIn(model.SequenceRange{To: census.End})),
		Aggregations: fmt.Appendf(nil, `{"ranges":{"histogram":{"field":"_seq_no","interval":%d,"min_doc_count":1}}}`, census.Width),
	})
	if err != nil {
		return nil, err
	}
	var found struct {
		Ranges struct {
			Buckets []struct {
				Key       float64
				Documents int64 `json:"doc_count"`
			}
		}
	}
	if err := json.Unmarshal(reply.Aggregations, &found); err != nil || found.Ranges.Buckets == nil {
		return nil, errors.Join(errors.New("the cluster's answer has no counts"), err)
	}
	documents := make([]int64, (census.End-1)/census.Width+1)
	for _, bucket := range found.Ranges.Buckets {
		from := int64(bucket.Key)
		if from < 0 || from >= census.End || from%census.Width != 0 {
			return nil, fmt.Errorf("the cluster's answer has a count from %d, which was not asked for", from)
		}
		documents[from/census.Width] = bucket.Documents
	}
	return documents, nil
}

// awaitReplicated returns once every copy has the writes that a count may have seen. Until then,
// one copy can give a document that the count, on another, has left out as replaced.
func (c *Client) awaitReplicated(ctx context.Context, index string, before []shardCopy) error {
	counted, err := c.primaries(ctx, index, len(before))
	for now, checks := counted, 0; err == nil; checks++ {
		behind := false
		for shard, primary := range now {
			if primary.Routing.Node != before[shard].Routing.Node {
				return fmt.Errorf("shard %d has moved meanwhile", shard)
			}
			behind = behind || primary.Sequence.Replicated < counted[shard].Sequence.Highest
		}
		if !behind {
			return nil
		} else if checks == replicaChecks {
			return errors.New("some copies of its shards lag")
		}
		if err := async.Sleep(ctx, replicaPause); err != nil {
			return err
		}
		now, err = c.primaries(ctx, index, len(before))
	}
	return err
}

// shardCopy is what the engine's statistics say of one copy of a shard.
type shardCopy struct {
	Routing struct {
		Primary bool
		Node    string
	}
	Sequence *struct {
		Highest    int64 `json:"max_seq_no"`
		Replicated int64 `json:"global_checkpoint"`
	} `json:"seq_no"`
}

// primaries returns the primary copy of each shard, in order.
func (c *Client) primaries(ctx context.Context, index string, shards int) ([]shardCopy, error) {
	var reply struct {
		Indices map[string]struct{ Shards map[string][]shardCopy }
	}
	err := c.engine.Call(ctx, esapi.IndicesStatsRequest{
		Index: rest.InPath(index), Metric: []string{"docs"}, Level: "shards",
		FilterPath: []string{"indices.*.shards.*.routing", "indices.*.shards.*.seq_no"},
	}, &reply)
	if err != nil {
		return nil, err
	}
	var primaries []shardCopy
	for shard := range shards {
		for _, held := range reply.Indices[index].Shards[strconv.Itoa(shard)] {
			if held.Routing.Primary && held.Sequence != nil {
				primaries = append(primaries, held)
			}
		}
		if len(primaries) != shard+1 {
			return nil, fmt.Errorf("shard %d is down or moving", shard)
		}
	}
	return primaries, nil
}

func sequencesIn(r model.SequenceRange) Query {
	return Query{Range: map[string]rawjson.Object{"_seq_no": {
		"gte": strconv.AppendInt(nil, r.From, 10),
		"lt":  strconv.AppendInt(nil, r.To, 10),
	}}}
}
