package statements

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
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
	text, err := json.Marshal(map[string]string{"select": string(sql)})
	r.must(err)
	var definition model.Definition
	r.must(json.Unmarshal(text, &definition))
	i := r.newIndex(randomsql.Index{Oracle: string(sql)}, 1)
	i.plan, err = r.source.Plan(t.Context(), "random", definition)
	r.must(err)
	// Each time, the batches have another size.
	for range batchSizes {
		r.must(i.reconcile(t.Context()))
		r.must(i.check(t.Context()))
	}
}
