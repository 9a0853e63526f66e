package commands

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

// createItemsPastTheirCachedCount has MySQL 8 cache a count of one row, which it then gives for a day.
func createItemsPastTheirCachedCount(r *rig.Rig, rows int) {
	r.CreateItems(1)
	r.Exec("SELECT TABLE_ROWS FROM information_schema.TABLES WHERE TABLE_SCHEMA = DATABASE()")
	growItems(r, 1, rows)
}

func growItems(r *rig.Rig, from, to int) {
	r.Exec(fmt.Sprintf(`INSERT INTO items (id, name) SELECT n, 'new'
		FROM (SELECT 1000 * a.n + 100 * b.n + 10 * c.n + d.n + 1 AS n FROM %[1]s a, %[1]s b, %[1]s c, %[1]s d) AS seq
		WHERE n > %[2]d AND n <= %[3]d ORDER BY n`, rig.Digits, from, to))
}

// hasTotal is true once the leader has saved the job's start.
func hasTotal(job rig.ListedJob) bool { return job.Total > 0 }

func TestTotalsFollowATableThatGrew(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	createItemsPastTheirCachedCount(r, 300)
	r.Configure(rig.ItemsIndex)
	r.Answers(3, `about [2-3]\d\d rows to load`, "plan")
	held := r.TrapQuery(mysqlproxy.Rule{Match: rig.ScanQuery, Action: mysqlproxy.Hold})
	r.Start("run")
	r.Must(held.Await(r.Ctx, 1))
	r.UntilJob("snapshot", hasTotal)
	r.Answers(0, `snapshot .* 0 of ~[2-3]\d\d `, "jobs", "list")
	held.Release()
	r.Wait()

	// The term, and so its catalog, is older than these rows.
	growItems(r, 300, 900)
	r.Wait()
	held = r.TrapQuery(mysqlproxy.Rule{Match: rig.ScanQuery, Action: mysqlproxy.Hold})
	reconcile := r.Launch("wait", "--reconcile")
	r.Must(held.Await(r.Ctx, 1))
	r.UntilJob("reconcile", hasTotal)
	r.Answers(0, `reconcile .* 0 of ~([6-9]|1,[0-2])\d\d `, "jobs", "list")
	held.Release()
	reconcile.EndsWith(0, "")
}
