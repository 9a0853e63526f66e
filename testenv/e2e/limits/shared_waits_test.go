package limits

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// The request's timeout is as long as the case, so nothing passes because the request has ended.
func TestUnansweredWriteHoldsUpOnlyItsIndex(t *testing.T) {
	rig.InModes(t, []string{"kafka", "plain"}, func(r *rig.Rig) {
		createNeighbours(r, 20)
		r.Configure(rig.AnyPort + "elasticsearch: {request_timeout: 5m}\n" + neighbours)
		d := r.Start("run")
		r.Wait()
		// Until a heartbeat has shown that the load was applied, a blocked index is reconciled.
		d.UntilMetric("last_success_timestamp_seconds{_items", float64(time.Now().Unix()+1), 1e12)

		hung := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Delay, Index: r.Alias("items") + "-000001"})
		defer hung.Release()
		r.Exec("BEGIN; UPDATE items SET name = 'late'; UPDATE others SET name = 'in the same batch'; COMMIT")
		r.Must(hung.Await(r.Ctx, 1))
		othersFlow(r, "beside a hung request")
		r.Exec("UPDATE items SET name = 'newer' WHERE id <= 10; DELETE FROM items WHERE id > 15")
		othersFlow(r, "beside a blocked index")
		r.Answers(1, "not synced", "wait", r.Alias("items"), "--timeout", "500ms")

		hung.Release()
		r.Wait()
		r.Equal("items", itemsWithKind)
		caughtUpWithoutComparing(r)
	})
}

func replayBesideOneThatWaits(r *rig.Rig, session string) {
	createNeighbours(r, 20)
	r.Exec(fmt.Sprintf(`CREATE TABLE numbers (id INT PRIMARY KEY);
		INSERT INTO numbers SELECT 1000 * a.n + 100 * b.n + 10 * c.n + d.n FROM %[1]s a, %[1]s b, %[1]s c, %[1]s d WHERE a.n < 5;
		INSERT INTO kinds VALUES (2, 'rare'); UPDATE items SET kind = 2 WHERE id = 5`, rig.Digits))
	// With no usable time, only the log can tell a replay what changed.
	r.Exec("ALTER TABLE items DROP updated_at")
	r.Configure(neighbours)
	r.Start("run")
	r.Wait()
	time.Sleep(2 * time.Second) // a replay's span reaches a second back, and the log's times are whole seconds
	from := time.Now().UTC().Format(time.RFC3339)
	_, err := r.Session().ExecContext(r.Ctx, session+`BEGIN; INSERT INTO kinds SELECT id + 10, 'unused' FROM numbers; UPDATE kinds SET label = 'last' WHERE id = 2; COMMIT;
		UPDATE items SET name = 'afterwards' WHERE id = 9`)
	r.Must(err)
	r.Wait()
	before := r.Writes("items")

	stop := watchConnections(r)
	slow := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile("tidemark:lookup")})
	waiting := r.Launch("replay", r.Alias("items"), "--from", from)
	r.Must(slow.Await(r.Ctx, 1))
	r.Tidemark("replay", r.Alias("others"), "--from", from)

	slow.Release()
	waiting.Exits(0)
	if got := stop(); got.dumps > 2 {
		r.Failf("up to %d dumps at once, want 2", got.dumps)
	}
	for id, writes := range r.Writes("items") {
		if replayed := len(writes) > len(before[id]); replayed != (id == "5" || id == "9") {
			r.Failf("document %s was replayed: %v; want just 5 and 9", id, replayed)
		}
	}
	caughtUpWithoutComparing(r)
}
