package jobs

import (
	"maps"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestVerifyIgnoresChangesOnTheirWayAndRunsOnASchedule(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(100)
	r.Configure(rig.ItemsIndex)
	leader := r.Start("run")
	r.Wait()

	// Past its first barrier, verify meets a stale, a missing and an orphaned
	// document, all of which the leader is about to write.
	scan := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: rig.ScanQuery, Times: 1})
	verify := r.Launch("verify")
	r.Must(scan.Await(r.Ctx, 1))
	bulk := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
	r.Exec("BEGIN; UPDATE items SET name = 'new' WHERE id = 1; DELETE FROM items WHERE id = 2; INSERT INTO items (id, name) VALUES (101, 'new'); COMMIT")
	r.Must(bulk.Await(r.Ctx, 1))
	scan.Release()
	r.UntilWaitIsAsked()
	bulk.Release()
	verify.EndsWith(0, "100 checked, 0 missing, 0 stale, 0 orphaned")
	leader.MustStop()

	r.EngineSays(`"updated"`, "PUT", "/"+r.Alias("items")+"/_doc/50", `{"id": 50, "name": "edited"}`)
	before := r.Writes("items")
	r.Configure(rig.ItemsIndex + "scan: {page_size: 20}\nverify: {interval: 1s, repair: true, max_rows_per_second: 50}")
	r.Start("run")
	r.UntilJob("repair", func(job rig.ListedJob) bool {
		return job.Cause == "scheduled" && rig.WaitsFor("held to 50 rows a second")(job)
	})
	r.UntilDocument("items", "50", `{"id": 50, "name": "old"}`)
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	after := r.Writes("items")
	maps.DeleteFunc(after, func(id string, history []searchproxy.Write) bool { return len(history) == len(before[id]) })
	if written := slices.Sorted(maps.Keys(after)); !slices.Equal(written, []string{"50"}) {
		r.Failf("the repair wrote %q, want only 50", written)
	}
}
