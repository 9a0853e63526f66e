//go:build full

package jobs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

func TestRunOnceGoesOnWithADueAudit(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(1000)
	const audit = rig.ItemsIndex + "scan: {page_size: 50}\nverify: {interval: %s, max_rows_per_second: %d}"
	r.Configuref(audit, "24h", 0)
	r.Tidemark("run", "--once")
	r.Exec("SET sql_log_bin = 0; UPDATE items SET name = 'hidden' WHERE id = 999; DELETE FROM items WHERE id = 2; SET sql_log_bin = 1")
	r.Tidemark("run", "--once")
	r.Answers(0, `live +0 +not yet`, "status")

	// At this pace the audit needs several turns.
	r.Configuref(audit, "1s", 50)
	r.Until(func() error {
		if !strings.Contains(r.Tidemark("run", "--once").Stderr, "going on with the audit") {
			return errors.New("no audit is due")
		}
		return nil
	})
	begun := r.UntilJob("repair", func(job rig.ListedJob) bool { return job.State == "running" && job.Rows > 0 })
	r.Configuref(audit, "24h", 0)
	r.Until(func() error {
		r.Tidemark("run", "--once")
		if jobs := r.Tidemark("jobs", "list").Stdout; !regexp.MustCompile(`(?m)^` + begun.ID + ` +repair .* done`).MatchString(jobs) {
			return fmt.Errorf("the audit is not done:\n%s", jobs)
		}
		return nil
	})
	r.Equal("items", rig.ItemsOracle)

	// Counting what would go has no cursor, and at this pace it would outlast every turn.
	r.Exec("SET sql_log_bin = 0; DELETE FROM items; SET sql_log_bin = 1")
	r.Configuref(audit, "1s", 50)
	for turns := 0; ; {
		result, err := r.CLI.Run(r.Ctx, "run", "--once")
		r.Must(err)
		if strings.Contains(result.Stderr, "going on with the audit") {
			turns++
		}
		if result.ExitCode != 0 || turns == 4 {
			r.Answered(result, 1, "stopped before removing 999 of the 999")
			return
		}
	}
}

func TestTheAuditGivesWayToOtherJobs(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(10)
	r.Exec("CREATE TABLE others LIKE items; INSERT INTO others SELECT * FROM items")
	r.Configure(rig.ItemsIndex)
	r.Tidemark("run", "--once")

	load := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile(`(?s)tidemark:scan .*others|others.*tidemark:scan`)})
	r.Configure("indexes: {items: {table: items, exclude: [updated_at]}, others: {table: others}}\nverify: {interval: 2s}")
	r.Start("run")
	r.Must(load.Await(r.Ctx, 1))
	r.UntilJob("repair", rig.WaitsFor("behind job"))
	held := time.Now()
	load.Release()
	untilVerified(r, held)
}
