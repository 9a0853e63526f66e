package join

import (
	"context"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/source/internal/conn"
)

// Matches returns a query with a row for each of a root's that has the key, and passes its Where and Required.
func (s *Step) Matches(key string) string {
	from, _, _ := s.rows([]string{key})
	return "SELECT 1 FROM " + from
}

// WithKey fills the lists of keys in a query about a root.
func (s *Step) WithKey(query, key string) string { return s.withKeys(query, []string{key}) }

// Cost is what reading one document by itself takes.
type Cost struct {
	// Rows is how often MySQL asked a storage engine for a row.
	Rows int64
	// Time includes the network's.
	Time time.Duration
}

// inOneView is a Server whose queries all run in a view that is open already.
type inOneView struct{ conn.Querier }

func (v inOneView) Consistent(_ context.Context, read func(conn.Querier) error) error {
	return read(v.Querier)
}

// Measure reads the document of an encoded key.
func (r Reader) Measure(ctx context.Context, key string) (cost Cost, _ error) {
	err := r.Server.Consistent(ctx, func(q conn.Querier) error {
		// Showing the counters moves them too, so they are first read twice with nothing between.
		first, err := rowsRead(ctx, q)
		if err != nil {
			return err
		}
		before, err := rowsRead(ctx, q)
		if err != nil {
			return err
		}
		began, lent := time.Now(), r
		lent.Server = inOneView{q}
		if _, err := lent.Read(ctx, []string{key}); err != nil {
			return err
		}
		cost.Time = time.Since(began)
		after, err := rowsRead(ctx, q)
		cost.Rows = after - before - (before - first)
		return err
	})
	return cost, err
}

func rowsRead(ctx context.Context, q conn.Querier) (total int64, _ error) {
	counters, err := conn.Rows(ctx, q, "SHOW SESSION STATUS LIKE 'Handler_read%'")
	for i := 0; i < len(counters) && err == nil; i++ {
		var count int64
		count, err = strconv.ParseInt(counters[i][1], 10, 64)
		total += count
	}
	return total, err
}
