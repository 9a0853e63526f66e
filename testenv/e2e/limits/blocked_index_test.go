package limits

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

const othersOracle = "SELECT id, JSON_OBJECT('id', id, 'name', name) FROM others"

func TestBlockedIndexHoldsUpNoOther(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.CreateItems(300)
		r.Exec("CREATE TABLE others LIKE items; INSERT INTO others SELECT * FROM items")
		r.Configure(rig.AnyPort + "stall_after: 2s\nindexes: {items: {table: items, exclude: [updated_at]}, others: {table: others, exclude: [updated_at]}}")
		d := r.Start("run")
		r.Wait()
		index := "/" + r.Alias("items") + "-000001"
		set := func(settings string) func() {
			return func() { r.EngineSays("true", "PUT", index+"/_settings", settings) }
		}
		post := func(path string) func() { return func() { r.EngineSays("true", "POST", index+path, "") } }
		repository := "/_snapshot/" + r.ID
		restore := func(body string) {
			d.MustStop() // or it would replace the deleted index
			r.EngineSays("true", "DELETE", index, "")
			r.EngineSays("shards", "POST", repository+"/old/_restore?wait_for_completion=true", body)
			d = r.Start("run")
		}
		for round, fault := range []struct {
			cause       string
			begin, stop func()
			restart     bool
		}{
			{"index.blocks.write is set", set(`{"index.blocks.write": true}`), set(`{"index.blocks.write": null}`), false},
			{"it is closed", post("/_close"), post("/_open"), true},
			// A restore that no node may hold is the one way to lose a shard on a single node.
			{"it is red", func() {
				r.EngineSays("true", "PUT", repository, `{"type": "fs", "settings": {"location": "`+r.ID+`"}}`)
				r.EngineSays("SUCCESS", "PUT", repository+"/old?wait_for_completion=true", `{"indices": "`+index[1:]+`", "include_global_state": false}`)
				restore(`{"index_settings": {"index.routing.allocation.require._name": "nowhere"}}`)
			}, func() { restore("{}") }, false},
		} {
			r.Where = fault.cause + ": "
			d.UntilMetric("last_success_timestamp_seconds{_items", float64(time.Now().Unix()+1), 1e12)
			fault.begin()
			for step := range 2 {
				for _, table := range []string{"items", "others"} {
					r.Exec(fmt.Sprintf("UPDATE %s SET name = 'round %d.%d' WHERE id %% 7 = %[2]d; DELETE FROM %[1]s WHERE id = %[4]d", table, round, step, 1+2*round+step))
				}
				r.Tidemark("wait", r.Alias("others"))
				r.Equal("others", othersOracle)
				if fault.restart && step == 0 {
					d.MustStop()
					d = r.Start("run")
				}
			}
			d.UntilAnswers("/healthz", 503, "_items-000001 takes no writes: "+fault.cause)
			d.UntilMetric("lag_seconds{_items", 2, 600)
			d.UntilMetric("lag_seconds{_others", 0, 1)
			d.UntilMetric("stalled{_others", 0, 0)
			r.Answers(1, fault.cause, "wait", "--timeout", "500ms")

			fault.stop()
			r.Wait()
			r.Equal("items", rig.ItemsOracle)
			reconciled := slices.ContainsFunc(r.FullPasses(), func(job string) bool { return strings.HasPrefix(job, "reconcile") })
			if restored := fault.cause == "it is red"; reconciled != restored {
				r.Failf("the full passes are %q, and only a restore should take a reconcile", r.FullPasses())
			}
		}
		r.EngineSays("true", "DELETE", repository+"/old", "")
		r.EngineSays("true", "DELETE", repository, "")
	})
}
