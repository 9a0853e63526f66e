package plan

import (
	"context"
	"testing"

	"github.com/tidemark/tidemark/source/internal/conn"
)

type countingQuerier struct {
	conn.Querier
	queries, rows int
}

func (c *countingQuerier) Query(ctx context.Context, query string, visit func(conn.Row) error) error {
	c.queries++
	return c.Querier.Query(ctx, query, func(cells conn.Row) error {
		c.rows++
		return visit(cells)
	})
}

func TestAnArrayIsReadOnlyUpToItsLimit(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE parents (id INT PRIMARY KEY); INSERT INTO parents VALUES (1), (2), (3);
		CREATE TABLE children (id INT PRIMARY KEY, parent INT, KEY (parent));
		INSERT INTO children WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 900)
			SELECT n, CASE WHEN n <= 2 THEN 1 WHEN n <= 4 THEN 3 ELSE 2 END FROM d`)
	setting.MaxArrayLength = 2
	p, err := planOf(t, setting, "table: parents, include: {c: {table: children, join: {parent: id}, many: true, columns: [id]}}")
	must(t, err)
	want := map[string]string{
		"1": `{"id":1,"c":[{"id":1},{"id":2}]}`,
		"2": p.root.includes[0].path + " has more rows than limits.max_array_length (2); raise that, or narrow the include with where",
		"3": `{"id":3,"c":[{"id":3},{"id":4}]}`,
	}
	for _, c := range []struct {
		ids           []string
		queries, rows int
	}{{[]string{"1", "3"}, 2, 6}, {[]string{"2"}, 2, 4}, {[]string{"1", "2", "3"}, 3, 14}} {
		counted := &countingQuerier{Querier: p.Server}
		b, groups := &batch{Plan: p, querier: counted, budget: maxBatchBytes}, map[string]*group{}
		for _, id := range c.ids {
			groups[id] = &group{}
		}
		must(t, b.fetch(t.Context(), p.root, c.ids, groups))
		if counted.queries != c.queries || counted.rows != c.rows {
			t.Errorf("%v took %d queries and %d rows, want %d and %d", c.ids, counted.queries, counted.rows, c.queries, c.rows)
		}
		for _, id := range c.ids {
			document, err := b.document(groups[id].rows)
			must(t, err)
			wantDocuments(t, []string{string(document.Body) + document.Failure}, want[id])
		}
	}
}
