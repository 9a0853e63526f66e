//go:build full

package e2e

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

// Under segment replication a refresh reaches only the primaries. The nodes copy slowly, so a replica is always behind.
func TestSegmentReplication(t *testing.T) {
	t.Parallel()
	node := testenv.SearchOptions{Engine: "opensearch-3", Settings: map[string]string{
		"cluster.indices.replication.strategy": "SEGMENT", "indices.replication.max_bytes_per_sec": "30kb",
	}}
	nodes, err := testenv.StartSearchCluster(t.Context(), node, node)
	if err != nil {
		t.Fatal(err)
	}
	for _, n := range nodes {
		t.Cleanup(func() {
			if err := n.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	r := newRig(t, setup{ownEngine: nodes[0]})
	everyCopyHas := func(documents int) {
		r.Helper()
		for _, copies := range []string{"_replica", "_primary"} {
			r.engineSays(fmt.Sprintf(`"count":%d\b`, documents), "GET", "/"+r.alias("items")+"/_count?preference="+copies, "")
		}
	}
	r.exec("CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(40))")
	r.configure("indexes: {items: {table: items, mappings: {properties: {name: {type: long}}}}}")
	r.start("run")
	r.wait()
	r.engineSays(`"status":"green"`, "GET", "/_cluster/health?wait_for_status=green", "")
	fill := fmt.Sprintf("INSERT INTO items SELECT 100 * a.n + 10 * b.n + c.n, 7 FROM %[1]s a, %[1]s b, %[1]s c WHERE a.n < 2", digits)
	for round := range 4 {
		r.exec(fill)
		if round%2 == 0 {
			r.wait()
			everyCopyHas(200)
		} else {
			r.untilDocument("items", "199", `{"id": 199, "name": "7"}`)
		}
		r.exec("TRUNCATE items")
		r.wait()
		everyCopyHas(0)

		r.exec("INSERT INTO items VALUES (1, 'no number')")
		r.answers(3, "failed", "wait")
		r.exec("DELETE FROM items")
		r.wait()
	}
}
