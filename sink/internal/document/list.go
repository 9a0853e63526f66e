package document

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// The engine's defaults for index.max_result_window and index.max_terms_count.
const (
	defaultResultWindow = 10_000
	defaultTermsCount   = 65_536
)

// mostShards is the engine's limit for one index.
const mostShards = 1024

// List implements model.DocumentReader. A page may be short or empty before the end.
//
// It walks each shard down its sequence numbers, which every copy of the shard
// shares, so the cursor needs nothing kept open and outlives any restart.
// Downwards, because a document that is written again gets a higher number: a
// walk upwards would meet the writes that it caused itself, and might never end.
//
// So a document that stays untouched from the last Refresh to the end of the
// listing comes exactly once, whichever copies answer and whenever else they
// refresh. One that is written meanwhile may be left out.
//
// Serverless hides its shards, so there they are walked as one. A document that is
// written meanwhile may then come twice, and a page of one number may pass the limit.
func (c *Client) List(ctx context.Context, index string, filter model.Filter, cursor model.ListCursor, limit int) ([]string, model.ListCursor, error) {
	ids, next, err := c.list(ctx, index, filter, cursor, limit)
	if err != nil {
		return nil, cursor, rest.Wrap(err, "list %s", index)
	}
	return ids, next, nil
}

func (c *Client) list(ctx context.Context, index string, filter model.Filter, cursor model.ListCursor, limit int) ([]string, model.ListCursor, error) {
	if cursor.Done || filter.KeySearch != nil && len(filter.KeySearch.Values) == 0 {
		return nil, model.ListCursor{Done: true}, nil
	}
	settings, err := c.engine.ActualSettings(ctx, index)
	if err != nil {
		return nil, cursor, err
	}
	shards, preference := settings.Number(engine.ShardCount, 0), ""
	if shards == 0 {
		if serverless, err := c.engine.IsServerless(ctx); !serverless {
			return nil, cursor, errors.Join(fmt.Errorf("the cluster does not say how many shards %s has", index), err)
		}
	}
	if cursor.Shard >= max(shards, 1) {
		cursor = model.ListCursor{} // it belongs to an index that has since been replaced
	}
	if shards > 0 {
		preference = fmt.Sprintf("_shards:%d", cursor.Shard)
	}
	if engine.CopiesSegments(settings) {
		preference += "|" + engine.PrimariesOnly
	}
	conditions, err := c.conditions(ctx, index, filter, settings)
	if err != nil {
		return nil, cursor, err
	}
	conditions = append(conditions, outside(filter.Unneeded, cursor)...)
	limit = max(1, min(limit, settings.Number("index.max_result_window", defaultResultWindow)))
	hits, err := c.nextHits(ctx, index, preference, conditions, cursor, limit)
	if refused := rest.Refusal(err); refused != nil && filter.KeySearch != nil {
		err = fmt.Errorf("%w: %s", model.ErrNotSearchable, refused.Text)
	} else if refused != nil { // an index that has never had a mapping cannot be sorted
		if count, uncounted := c.Count(ctx, index); uncounted == nil && count == 0 {
			return nil, model.ListCursor{Done: true}, nil
		}
	}
	full := len(hits) >= limit
	if err == nil && full && shards == 0 {
		hits, err = c.wholeNumbers(ctx, index, conditions, hits)
	}
	if err != nil {
		return nil, cursor, err
	}
	ids := lists.Map(hits, func(h hit) string { return h.ID })
	if !full {
		return ids, model.ListCursor{Shard: cursor.Shard + 1, Done: cursor.Shard+1 >= shards}, nil
	}
	last, err := strconv.ParseInt(string(hits[len(hits)-1].Sort[0]), 10, 64)
	// Sequence is one above the last number listed, so that zero can mean the top.
	return ids, model.ListCursor{Shard: cursor.Shard, Sequence: last + 1}, err
}

// outside leaves out the ranges that come next below the cursor. All of them could be too many for one query.
func outside(ranges []model.SequenceRange, cursor model.ListCursor) []Query {
	const mostRanges = 32
	ahead := lists.Filter(ranges, func(r model.SequenceRange) bool { return cursor.Sequence == 0 || r.From < cursor.Sequence })
	if len(ahead) == 0 {
		return nil
	}
	return []Query{{Bool: &boolQuery{MustNot: lists.Map(ahead[max(0, len(ahead)-mostRanges):], sequencesIn)}}}
}

var newestFirst = []map[string]string{{"_seq_no": "desc"}}

// wholeNumbers ends a page of all the shards between two sequence numbers. Each
// shard may have a document with the last one, and the cursor is about to pass it.
func (c *Client) wholeNumbers(ctx context.Context, index string, conditions []Query, hits []hit) ([]hit, error) {
	last := hits[len(hits)-1]
	if i := slices.IndexFunc(hits, func(h hit) bool { return bytes.Equal(h.Sort[0], last.Sort[0]) }); i > 0 {
		return hits[:i], nil
	}
	same := Query{Range: map[string]rawjson.Object{"_seq_no": {"gte": last.Sort[0], "lte": last.Sort[0]}}}
	reply, err := c.Search(ctx, index, "", SearchBody{
		Query: &Query{Bool: &boolQuery{Filter: append(slices.Clone(conditions), same)}}, Size: mostShards, Sort: newestFirst,
	})
	if len(reply.Hits.Hits) == 0 { // they were all written again meanwhile
		return hits, err
	}
	return reply.Hits.Hits, err
}

// nextHits looks just below the cursor first, and further down only if that
// does not fill the page. Otherwise every page would sort the rest of the shard.
func (c *Client) nextHits(ctx context.Context, index, preference string, conditions []Query, cursor model.ListCursor, limit int) ([]hit, error) {
	const widening = 8
	below := cursor.Sequence - 1
	for span := int64(limit) * widening; ; span *= widening {
		all := slices.Clone(conditions)
		if cursor.Sequence > 0 {
			all = append(all, sequencesIn(model.SequenceRange{From: max(0, below-span), To: below}))
		}
		reply, err := c.Search(ctx, index, preference, SearchBody{
			Query: &Query{Bool: &boolQuery{Filter: all}}, Size: limit, Sort: newestFirst,
		})
		if err != nil || len(reply.Hits.Hits) >= limit || span >= below {
			return reply.Hits.Hits, err
		}
	}
}

func (c *Client) conditions(ctx context.Context, index string, filter model.Filter, settings rawjson.Object) ([]Query, error) {
	var conditions []Query
	if filter.ExpiredField != "" {
		conditions = append(conditions, expired(filter.ExpiredField))
	}
	if filter.Pending != "" {
		conditions = append(conditions, pending(filter.Pending))
	}
	if filter.KeySearch == nil {
		return conditions, nil
	}
	actual, err := c.engine.ActualMapping(ctx, index)
	if err != nil {
		return nil, err
	}
	holding, err := holdersQuery(actual, settings, *filter.KeySearch)
	return append(conditions, holding), err
}
