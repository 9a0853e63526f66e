package statements

import (
	"os"
	"strings"
	"testing"
)

// MySQL 8.4.2 gets this statement's subquery in an ON wrong as a semi-join. Smaller cases get another plan.
func TestSubqueryInOnIsNoSemiJoin(t *testing.T) {
	r := &run{T: t, tally: newTally()}
	r.connect()
	tables, err := os.ReadFile("testdata/semi_join_tables.sql")
	r.must(err)
	for line := range strings.Lines(string(tables)) {
		_, err := r.db.ExecContext(t.Context(), line)
		r.must(err)
	}
	sql, err := os.ReadFile("testdata/semi_join.sql")
	r.must(err)
	i := r.plan(string(sql))
	// Each time, the batches have another size.
	for range batchSizes {
		r.must(i.reconcile(t.Context()))
		r.must(i.check(t.Context()))
	}
}
