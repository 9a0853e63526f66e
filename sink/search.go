package sink

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// query is the part of the query language that we use. One member is set.
type query struct {
	Bool   *boolQuery             `json:"bool,omitempty"`
	Exists *existsQuery           `json:"exists,omitempty"`
	Nested *nestedQuery           `json:"nested,omitempty"`
	Range  map[string]object      `json:"range,omitempty"`
	Regexp map[string]regexpQuery `json:"regexp,omitempty"`
	Terms  map[string][]string    `json:"terms,omitempty"`
}

type boolQuery struct {
	Filter  []query `json:"filter,omitempty"`
	Should  []query `json:"should,omitempty"`
	MustNot []query `json:"must_not,omitempty"`
}

type existsQuery struct {
	Field string `json:"field"`
}

type regexpQuery struct {
	Value           string `json:"value"`
	CaseInsensitive bool   `json:"case_insensitive,omitempty"`
}

type nestedQuery struct {
	Path  string `json:"path"`
	Query query  `json:"query"`
}

func compared(field, operator string, value json.RawMessage) query {
	return query{Range: map[string]object{field: {operator: value}}}
}

func expired(field string) query { return compared(field, "lte", quoted("now")) }

func unexpired(field string) query {
	never := query{Bool: &boolQuery{MustNot: []query{{Exists: &existsQuery{field}}}}}
	return query{Bool: &boolQuery{Should: []query{never, compared(field, "gt", quoted("now"))}}}
}

type searchBody struct {
	Query        *query              `json:"query,omitempty"`
	Size         int                 `json:"size"`
	Source       bool                `json:"_source"`
	Sort         []map[string]string `json:"sort,omitempty"`
	After        []json.RawMessage   `json:"search_after,omitempty"`
	Aggregations json.RawMessage     `json:"aggs,omitempty"`
	// CountHits is always false, which lets the engine stop early.
	CountHits bool `json:"track_total_hits"`
}

type searchReply struct {
	TimedOut     bool        `json:"timed_out"`
	Shards       shardReport `json:"_shards"`
	Hits         struct{ Hits []hit }
	Aggregations json.RawMessage
}

type hit struct {
	ID     string          `json:"_id"`
	Source json.RawMessage `json:"_source"`
	Sort   []json.RawMessage
}

var searchFilter = []string{"timed_out", "_shards", "aggregations", "hits.hits._id", "hits.hits._source", "hits.hits.sort"}

// search returns a whole answer or an error: a partial one would pass for the
// end of a listing.
func (c *Client) search(ctx context.Context, index, preference string, search searchBody) (reply searchReply, err error) {
	body, err := jsonBody(search)
	if err != nil {
		return reply, err
	}
	err = c.call(ctx, esapi.SearchRequest{
		Index: inPath(index), Body: body, Preference: preference, AllowPartialSearchResults: new(false), FilterPath: searchFilter,
	}, &reply)
	switch {
	case err != nil:
		return reply, err
	case reply.TimedOut:
		return reply, errors.New("the search timed out on the cluster")
	}
	for _, h := range reply.Hits.Hits {
		if h.ID == "" || len(h.Sort) != len(search.Sort) {
			return reply, errors.New("the cluster's answer has a hit with no id or position")
		}
	}
	return reply, reply.Shards.complete()
}

// Count implements pipeline.Cluster. An index that is missing has no documents.
func (c *Client) Count(ctx context.Context, index string) (int64, error) {
	var reply struct {
		Count  int64
		Shards shardReport `json:"_shards"`
	}
	preference, err := c.freshCopies(ctx, index)
	if err == nil {
		err = c.call(ctx, esapi.CountRequest{Index: inPath(index), Preference: preference}, &reply)
	}
	switch {
	case hasCause(err, indexNotFound):
		return 0, nil
	case err == nil:
		err = reply.Shards.complete()
	}
	return reply.Count, wrap(err, "count %s", index)
}
