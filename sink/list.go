package sink

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/pipeline"
)

// The engine's defaults for index.max_result_window and index.max_terms_count.
const (
	defaultResultWindow = 10_000
	defaultTermsCount   = 65_536
)

// List implements pipeline.Cluster. A page may be short or empty before the end.
//
// It walks each shard down its sequence numbers, which every copy of the shard
// shares, so the cursor needs nothing kept open and outlives any restart.
// Downwards, because a document that is written again gets a higher number: a
// walk upwards would meet the writes that it caused itself, and might never end.
//
// So a document that stays untouched from the last Refresh to the end of the
// listing comes exactly once, whichever copies answer and whenever else they
// refresh. One that is written meanwhile may be left out.
func (c *Client) List(ctx context.Context, index string, filter pipeline.Filter, cursor pipeline.ListCursor, limit int) ([]string, pipeline.ListCursor, error) {
	ids, next, err := c.list(ctx, index, filter, cursor, limit)
	if err != nil {
		return nil, cursor, wrap(err, "list %s", index)
	}
	return ids, next, nil
}

func (c *Client) list(ctx context.Context, index string, filter pipeline.Filter, cursor pipeline.ListCursor, limit int) ([]string, pipeline.ListCursor, error) {
	if cursor.Done || filter.Holders != nil && len(filter.Holders.Values) == 0 {
		return nil, pipeline.ListCursor{Done: true}, nil
	}
	settings, err := c.actualSettings(ctx, index)
	if err != nil {
		return nil, cursor, err
	}
	shards := settings.number(shardCount, 0)
	if shards == 0 {
		return nil, cursor, fmt.Errorf("the cluster does not say how many shards %s has", index)
	}
	if cursor.Shard >= shards {
		cursor = pipeline.ListCursor{} // it belongs to an index that has since been replaced
	}
	conditions, err := c.conditions(ctx, index, filter, settings)
	if err != nil {
		return nil, cursor, err
	}
	limit = max(1, min(limit, settings.number("index.max_result_window", defaultResultWindow)))
	hits, err := c.nextHits(ctx, index, conditions, cursor, limit)
	if refused := refusal(err); refused != nil && filter.Holders != nil {
		err = fmt.Errorf("%w: %s", pipeline.ErrNotSearchable, refused.text)
	} else if refused != nil { // an index that has never had a mapping cannot be sorted
		if count, uncounted := c.Count(ctx, index); uncounted == nil && count == 0 {
			return nil, pipeline.ListCursor{Done: true}, nil
		}
	}
	if err != nil {
		return nil, cursor, err
	}
	ids := make([]string, len(hits))
	for i, h := range hits {
		ids[i] = h.ID
	}
	if len(hits) < limit {
		return ids, pipeline.ListCursor{Shard: cursor.Shard + 1, Done: cursor.Shard+1 == shards}, nil
	}
	last, err := strconv.ParseInt(string(hits[len(hits)-1].Sort[0]), 10, 64)
	// Sequence is one above the last number listed, so that zero can mean the top.
	return ids, pipeline.ListCursor{Shard: cursor.Shard, Sequence: last + 1}, err
}

// nextHits looks just below the cursor first, and further down only if that
// does not fill the page. Otherwise every page would sort the rest of the shard.
func (c *Client) nextHits(ctx context.Context, index string, conditions []query, cursor pipeline.ListCursor, limit int) ([]hit, error) {
	const widening = 8
	below := cursor.Sequence - 1
	for span := int64(limit) * widening; ; span *= widening {
		all := slices.Clone(conditions)
		if cursor.Sequence > 0 {
			all = append(all, query{Range: map[string]object{"_seq_no": {
				"gte": strconv.AppendInt(nil, max(0, below-span), 10),
				"lt":  strconv.AppendInt(nil, below, 10),
			}}})
		}
		reply, err := c.search(ctx, index, fmt.Sprintf("_shards:%d", cursor.Shard), searchBody{
			Query: &query{Bool: &boolQuery{Filter: all}}, Size: limit, Sort: []map[string]string{{"_seq_no": "desc"}},
		})
		if err != nil || len(reply.Hits.Hits) >= limit || span >= below {
			return reply.Hits.Hits, err
		}
	}
}

func (c *Client) conditions(ctx context.Context, index string, filter pipeline.Filter, settings object) ([]query, error) {
	var conditions []query
	if filter.ExpiredField != "" {
		conditions = append(conditions, expired(filter.ExpiredField))
	}
	if filter.Holders == nil {
		return conditions, nil
	}
	actual, err := c.actualMapping(ctx, index)
	if err != nil {
		return nil, err
	}
	holding, err := holdersQuery(actual, settings, *filter.Holders)
	return append(conditions, holding), err
}

// number returns a positive parameter, or else fallback.
func (o object) number(key string, fallback int) int {
	if n, err := strconv.Atoi(o.text(key)); err == nil && n > 0 {
		return n
	}
	return fallback
}
