package document

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rest"
)

// pending matches the documents that wait for a vector with that urgency.
func pending(urgency model.Urgency) Query {
	backfill := Query{Exists: &existsQuery{bookkeeping.Path(bookkeeping.BackfillMember)}}
	if urgency == model.Backfill {
		return backfill
	}
	marked := Query{Exists: &existsQuery{bookkeeping.Path(bookkeeping.PendingMember)}}
	return Query{Bool: &boolQuery{Filter: []Query{marked}, MustNot: []Query{backfill}}}
}

// CountPending implements model.DocumentReader.
func (c *Client) CountPending(ctx context.Context, index string, except []string) (model.PendingMarks, error) {
	field := bookkeeping.Path(bookkeeping.PendingMember)
	query := boolQuery{Filter: []Query{{Exists: &existsQuery{field}}}}
	if len(except) > 0 {
		query.MustNot = []Query{{IDs: &idsQuery{except}}}
	}
	preference, err := c.engine.FreshCopies(ctx, index)
	if err != nil {
		return model.PendingMarks{}, rest.Wrap(err, "count the pending vectors of %s", index)
	}
	reply, err := c.Search(ctx, index, preference, SearchBody{
		Query: &Query{Bool: &query}, Aggregations: fmt.Appendf(nil, `{"marks":{"stats":{"field":%q}}}`, field),
	})
	var found struct {
		Marks struct {
			Count    int64
			Min, Max float64
		}
	}
	if err == nil {
		err = json.Unmarshal(reply.Aggregations, &found)
	}
	marks := model.PendingMarks{Documents: found.Marks.Count, Oldest: int64(found.Marks.Min), Newest: int64(found.Marks.Max)}
	return marks, rest.Wrap(err, "count the pending vectors of %s", index)
}
