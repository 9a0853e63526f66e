package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestVerifyIgnoresChangesOnTheirWayAndRunsOnASchedule(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(100)
	r.configure(itemsIndex)
	leader := r.start("run")
	r.wait()

	// Past its first barrier, verify meets a stale, a missing and an orphaned
	// document, all of which the leader is about to write.
	scan := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: scanQuery, Times: 1})
	verify := r.launch("verify")
	r.must(scan.Await(r.ctx, 1))
	bulk := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.exec("BEGIN; UPDATE items SET name = 'new' WHERE id = 1; DELETE FROM items WHERE id = 2; INSERT INTO items (id, name) VALUES (101, 'new'); COMMIT")
	r.must(bulk.Await(r.ctx, 1))
	scan.Release()
	r.untilWaitIsAsked()
	bulk.Release()
	verify.endsWith(0, "100 checked, 0 missing, 0 stale, 0 orphaned")
	leader.stop()

	r.engineSays(`"updated"`, "PUT", "/"+r.alias("items")+"/_doc/50", `{"id": 50, "name": "edited"}`)
	before := r.writes("items")
	r.configure(itemsIndex + "scan: {page_size: 20}\nverify: {interval: 1s, repair: true, max_rows_per_second: 50}")
	r.start("run")
	r.untilJob("repair", func(job listedJob) bool { return job.Cause == "scheduled" && waitsFor("held to 50 rows a second")(job) })
	r.untilDocument("items", "50", `{"id": 50, "name": "old"}`)
	r.wait()
	r.equal("items", itemsOracle)
	after := r.writes("items")
	maps.DeleteFunc(after, func(id string, history []searchproxy.Write) bool { return len(history) == len(before[id]) })
	if written := slices.Sorted(maps.Keys(after)); !slices.Equal(written, []string{"50"}) {
		r.failf("the repair wrote %q, want only 50", written)
	}
}
