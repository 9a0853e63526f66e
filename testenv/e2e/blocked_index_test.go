package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const othersOracle = "SELECT id, JSON_OBJECT('id', id, 'name', name) FROM others"

func TestBlockedIndexHoldsUpNoOther(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createItems(300)
		r.exec("CREATE TABLE others LIKE items; INSERT INTO others SELECT * FROM items")
		r.configure(anyPort + "stall_after: 2s\nindexes: {items: {table: items, exclude: [updated_at]}, others: {table: others, exclude: [updated_at]}}")
		d := r.start("run")
		r.wait()
		index := "/" + r.alias("items") + "-000001"
		set := func(settings string) func() {
			return func() { r.engineSays("true", "PUT", index+"/_settings", settings) }
		}
		post := func(path string) func() { return func() { r.engineSays("true", "POST", index+path, "") } }
		repository := "/_snapshot/" + r.id
		restore := func(body string) {
			d.stop() // or it would replace the deleted index
			r.engineSays("true", "DELETE", index, "")
			r.engineSays("shards", "POST", repository+"/old/_restore?wait_for_completion=true", body)
			d = r.start("run")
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
				r.engineSays("true", "PUT", repository, `{"type": "fs", "settings": {"location": "`+r.id+`"}}`)
				r.engineSays("SUCCESS", "PUT", repository+"/old?wait_for_completion=true", `{"indices": "`+index[1:]+`", "include_global_state": false}`)
				restore(`{"index_settings": {"index.routing.allocation.require._name": "nowhere"}}`)
			}, func() { restore("{}") }, false},
		} {
			r.where = fault.cause + ": "
			d.untilMetric("last_success_timestamp_seconds{_items", float64(time.Now().Unix()+1), 1e12)
			fault.begin()
			for step := range 2 {
				for _, table := range []string{"items", "others"} {
					r.exec(fmt.Sprintf("UPDATE %s SET name = 'round %d.%d' WHERE id %% 7 = %[2]d; DELETE FROM %[1]s WHERE id = %[4]d", table, round, step, 1+2*round+step))
				}
				r.tidemark("wait", r.alias("others"))
				r.equal("others", othersOracle)
				if fault.restart && step == 0 {
					d.stop()
					d = r.start("run")
				}
			}
			d.untilAnswers("/healthz", 503, "_items-000001 takes no writes: "+fault.cause)
			d.untilMetric("lag_seconds{_items", 2, 600)
			d.untilMetric("lag_seconds{_others", 0, 1)
			d.untilMetric("stalled{_others", 0, 0)
			r.answers(1, fault.cause, "wait", "--timeout", "500ms")

			fault.stop()
			r.wait()
			r.equal("items", itemsOracle)
			reconciled := slices.ContainsFunc(r.fullPasses(), func(job string) bool { return strings.HasPrefix(job, "reconcile") })
			if restored := fault.cause == "it is red"; reconciled != restored {
				r.failf("the full passes are %q, and only a restore should take a reconcile", r.fullPasses())
			}
		}
		r.engineSays("true", "DELETE", repository+"/old", "")
		r.engineSays("true", "DELETE", repository, "")
	})
}
