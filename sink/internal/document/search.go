package document

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/tidemark/tidemark/sink/internal/rawjson"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// Query is the part of the query language that we use. One member is set.
type Query struct {
	Bool   *boolQuery                `json:"bool,omitempty"`
	Exists *existsQuery              `json:"exists,omitempty"`
	IDs    *idsQuery                 `json:"ids,omitempty"`
	Nested *nestedQuery              `json:"nested,omitempty"`
	Range  map[string]rawjson.Object `json:"range,omitempty"`
	Regexp map[string]regexpQuery    `json:"regexp,omitempty"`
	Terms  map[string][]string       `json:"terms,omitempty"`
}

type boolQuery struct {
	Filter  []Query `json:"filter,omitempty"`
	Should  []Query `json:"should,omitempty"`
	MustNot []Query `json:"must_not,omitempty"`
}

type existsQuery struct {
	Field string `json:"field"`
}

type idsQuery struct {
	Values []string `json:"values"`
}

type regexpQuery struct {
	Value           string `json:"value"`
	CaseInsensitive bool   `json:"case_insensitive,omitempty"`
}

type nestedQuery struct {
	Path  string `json:"path"`
	Query Query  `json:"query"`
}

func compared(field, operator string, value json.RawMessage) Query {
	return Query{Range: map[string]rawjson.Object{field: {operator: value}}}
}

func expired(field string) Query { return compared(field, "lte", rawjson.Quoted("now")) }

func Unexpired(field string) Query {
	never := Query{Bool: &boolQuery{MustNot: []Query{{Exists: &existsQuery{field}}}}}
	return Query{Bool: &boolQuery{Should: []Query{never, compared(field, "gt", rawjson.Quoted("now"))}}}
}

type SearchBody struct {
	Query        *Query              `json:"query,omitempty"`
	Size         int                 `json:"size"`
	Source       bool                `json:"_source"`
	Sort         []map[string]string `json:"sort,omitempty"`
	After        []json.RawMessage   `json:"search_after,omitempty"`
	Aggregations json.RawMessage     `json:"aggs,omitempty"`
	// CountHits is always false, which lets the engine stop early.
	CountHits bool `json:"track_total_hits"`
	// Groups is set for every search, so that CountSearches can leave ours out.
	Groups []string `json:"stats"`
}

type SearchReply struct {
	TimedOut     bool             `json:"timed_out"`
	Shards       rest.ShardReport `json:"_shards"`
	Hits         struct{ Hits []hit }
	Aggregations json.RawMessage
}

type hit struct {
	ID     string          `json:"_id"`
	Source json.RawMessage `json:"_source"`
	Sort   []json.RawMessage
}

var searchFilter = []string{"timed_out", "_shards", "aggregations", "hits.hits._id", "hits.hits._source", "hits.hits.sort"}

// Search returns a whole answer or an error: a partial one would pass for the
// end of a listing.
func (c *Client) Search(ctx context.Context, index, preference string, search SearchBody) (SearchReply, error) {
	return c.searchAll(ctx, []string{index}, preference, search)
}

func (c *Client) searchAll(ctx context.Context, indexes []string, preference string, search SearchBody) (reply SearchReply, err error) {
	search.Groups = []string{ownSearches}
	body, err := rest.JSONBody(search)
	if err != nil {
		return reply, err
	}
	err = c.engine.Call(ctx, esapi.SearchRequest{
		Index: rest.InPath(indexes...), Body: body, Preference: preference, AllowPartialSearchResults: new(false), FilterPath: searchFilter,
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
	return reply, reply.Shards.Complete()
}

// Count implements model.DocumentReader. An index that is missing has no documents.
func (c *Client) Count(ctx context.Context, index string) (int64, error) {
	var reply struct {
		Count  int64
		Shards rest.ShardReport `json:"_shards"`
	}
	preference, err := c.engine.FreshCopies(ctx, index)
	if err == nil {
		err = c.engine.Call(ctx, esapi.CountRequest{Index: rest.InPath(index), Preference: preference}, &reply)
	}
	switch {
	case rest.HasCause(err, rest.IndexNotFound):
		return 0, nil
	case err == nil:
		err = reply.Shards.Complete()
	}
	return reply.Count, rest.Wrap(err, "count %s", index)
}

// Refresh implements model.DocumentReader.
func (c *Client) Refresh(ctx context.Context, indexes []string) error {
	if err := c.engine.RefreshEach(ctx, indexes); err != nil {
		return err
	}
	for _, batch := range rest.FittingPath(indexes) {
		if err := c.engine.AwaitReplicas(ctx, batch); err != nil {
			return rest.Wrap(err, "wait for the replicas")
		}
	}
	return nil
}
