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

func (c *countingQuerier) Consistent(_ context.Context, read func(conn.Querier) error) error {
	return read(c)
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
		"2": "c has more rows than limits.max_array_length (2); raise that, or narrow the include with where",
		"3": `{"id":3,"c":[{"id":3},{"id":4}]}`,
	}
	for _, c := range []struct {
		ids           []string
		queries, rows int
	}{{[]string{"1", "3"}, 2, 6}, {[]string{"2"}, 2, 4}, {[]string{"1", "2", "3"}, 3, 14}} {
		counted := &countingQuerier{Querier: p.Server}
		p.reader.Server = counted
		documents, err := p.Read(t.Context(), c.ids)
		must(t, err)
		if counted.queries != c.queries || counted.rows != c.rows {
			t.Errorf("%v took %d queries and %d rows, want %d and %d", c.ids, counted.queries, counted.rows, c.queries, c.rows)
		}
		for i, id := range c.ids {
			wantDocuments(t, []string{string(documents[i].Body) + documents[i].Failure}, want[id])
		}
	}
}

func TestABatchTakesOneQueryAnIncludeAndOneALevel(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE nodes (id INT PRIMARY KEY, parent INT, name VARCHAR(9), KEY (parent));
		INSERT INTO nodes WITH RECURSIVE d (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM d WHERE n < 31) SELECT n, n DIV 2, n FROM d`)
	p, err := planOf(t, setting, `table: nodes, no_columns: true, include: {
		path: {table: nodes, join: {id: id}, ancestors: {id: parent}, value: id},
		below: {table: nodes, join: {parent: id}, key: name, value: id},
		filter: {table: nodes, join: {id: parent}, required: true, flatten: true, no_columns: true}}`)
	must(t, err)
	counted := &countingQuerier{Querier: p.Server}
	p.reader.Server = counted
	documents, err := p.Read(t.Context(), []string{"15", "31", "16", "1"})
	must(t, err)
	wantDocuments(t, []string{string(documents[0].Body), string(documents[3].Body)}, `{"below":{"30":30,"31":31},"path":[1,3,7,15]}`, "")
	// The root, two includes, and the four levels above row 16.
	if counted.queries != 7 {
		t.Errorf("the batch took %d queries, want 7", counted.queries)
	}
}
