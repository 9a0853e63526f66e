package document

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// MayHaveExpired implements model.DocumentReader. It searches as many indexes at once as a path holds.
func (c *Client) MayHaveExpired(ctx context.Context, fields map[string]string) (indexes []string, _ error) {
	for _, batch := range rest.FittingPath(slices.Sorted(maps.Keys(fields))) {
		found, err := c.withExpired(ctx, batch, fields)
		if err != nil && ctx.Err() == nil {
			// One index can fail the search for all. Listing each shows which it is.
			c.engine.Log.Debug("cannot search the indexes together for expired documents", "error", err)
			found = batch
		} else if err != nil {
			return nil, err
		}
		indexes = append(indexes, found...)
	}
	return indexes, nil
}

func (c *Client) withExpired(ctx context.Context, indexes []string, fields map[string]string) ([]string, error) {
	byField := map[string][]string{}
	for _, index := range indexes {
		byField[fields[index]] = append(byField[fields[index]], index)
	}
	var either []Query
	for field, having := range byField {
		either = append(either, Query{Bool: &boolQuery{Filter: []Query{{Terms: map[string][]string{"_index": having}}, expired(field)}}})
	}
	reply, err := c.searchAll(ctx, indexes, "", SearchBody{
		Query:        &Query{Bool: &boolQuery{Should: either}},
		Aggregations: fmt.Appendf(nil, `{"indexes":{"terms":{"field":"_index","size":%d}}}`, len(indexes)),
	})
	if err != nil {
		return nil, err
	}
	var found struct {
		Indexes struct{ Buckets []bucket }
	}
	err = c.engine.Decode(reply.Aggregations, &found)
	return lists.Map(found.Indexes.Buckets, func(b bucket) string { return b.Key }), err
}

type bucket struct{ Key string }
