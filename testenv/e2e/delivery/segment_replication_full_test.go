//go:build full

package delivery

import (
	"context"
	"fmt"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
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
	r := rig.New(t, rig.Setup{OwnEngine: nodes[0]})
	everyCopyHas := func(documents int) {
		r.Helper()
		for _, copies := range []string{"_replica", "_primary"} {
			r.EngineSays(fmt.Sprintf(`"count":%d\b`, documents), "GET", "/"+r.Alias("items")+"/_count?preference="+copies, "")
		}
	}
	var omitReplicas atomic.Bool
	behind(r, func(engine *url.URL) *httptest.Server { return searchproxy.OmittingReplicas(engine, &omitReplicas) })
	r.Exec("CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(40))")
	r.Configure("indexes: {items: {table: items, mappings: {properties: {name: {type: long}}}}}")
	r.Start("run")
	r.Wait()
	r.EngineSays(`"status":"green"`, "GET", "/_cluster/health?wait_for_status=green", "")
	fill := fmt.Sprintf("INSERT INTO items SELECT 100 * a.n + 10 * b.n + c.n, 7 FROM %[1]s a, %[1]s b, %[1]s c WHERE a.n < 2", rig.Digits)
	for round := range 4 {
		r.Exec(fill)
		if round%2 == 0 {
			r.Wait()
			everyCopyHas(200)
		} else {
			r.UntilDocument("items", "199", `{"id": 199, "name": "7"}`)
		}
		r.Exec("TRUNCATE items")
		r.Wait()
		everyCopyHas(0)

		r.Exec("INSERT INTO items VALUES (1, 'no number')")
		r.Answers(3, "failed", "wait")
		r.Exec("DELETE FROM items")
		r.Wait()
	}

	// Under load the statistics show no replica behind for a moment while one is. Here that moment lasts.
	omitReplicas.Store(true)
	r.Exec(fill)
	r.Wait()
	everyCopyHas(200)
	r.Exec("DELETE FROM items WHERE id = 1")
	r.Wait()
	everyCopyHas(199)
	omitReplicas.Store(false)

	// Under steady writes a replica never has the latest refresh, and wait still returns.
	stopWriting := async.Every(t.Context(), 20*time.Millisecond, func(context.Context) {
		if _, err := r.DB.Exec("UPDATE items SET name = name + 1 WHERE id = 0"); err != nil {
			t.Error(err)
		}
	})
	defer stopWriting()
	for id := 2; id <= 4; id++ {
		r.Exec(fmt.Sprintf("DELETE FROM items WHERE id = %d", id))
		r.Wait()
		everyCopyHas(200 - id)
	}
}
