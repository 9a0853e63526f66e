package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

// audited is an index's part of `status --json` that the audit fills in.
type audited struct {
	VerifiedAt time.Time `json:"verified_at"`
	Drift      struct{ Missing, Stale, Orphaned, Remaining int }
}

// untilVerified waits for a comparison of the items that began after a time.
func (r *rig) untilVerified(after time.Time) (index audited) {
	r.Helper()
	r.until(func() error {
		var status struct{ Indexes map[string]audited }
		r.must(json.Unmarshal([]byte(r.tidemark("status", "--json").Stdout), &status))
		index = status.Indexes[r.alias("items")]
		if !index.VerifiedAt.After(after) {
			return fmt.Errorf("it was last verified at %s", index.VerifiedAt)
		}
		return nil
	})
	return index
}

func TestTheAuditRepairsAndKeepsItsFindingsInView(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(300)
	r.exec("INSERT INTO items (id, name) VALUES (301, 'large')")
	// Row 301 is a listed failure, and so no drift.
	const settings = "indexes: {items: {table: items, exclude: [updated_at], computed: {pad: \"IF(id = 301, REPEAT('x', 500), '')\"}}}\n" +
		"limits: {max_document_bytes: 200}\n"
	r.configure(settings)
	r.answers(3, "remain: 1", "run", "--once")
	r.answers(0, `live +1 +not yet`, "status")

	r.exec("SET sql_log_bin = 0; UPDATE items SET name = 'hidden' WHERE id = 1; DELETE FROM items WHERE id = 2; INSERT INTO items (id, name) VALUES (400, 'new'); SET sql_log_bin = 1")
	r.configure(anyPort + settings + "verify: {interval: 1s}")
	leader := r.start("run")
	first := r.untilVerified(time.Time{})
	later := r.untilVerified(first.VerifiedAt)
	if d := later.Drift; d.Missing != 1 || d.Stale != 1 || d.Orphaned != 1 || d.Remaining != 0 {
		r.failf("after a clean audit the drift is %+v, want one of each kind and none remaining", d)
	}
	r.equal("items", "SELECT id, JSON_OBJECT('id', id, 'name', name, 'pad', '') FROM items WHERE id <> 301")
	r.answers(0, `(?s)\[drift_repaired\].*on its way: 3.*live +1 +\d+s ago`, "status")
	leader.untilMetric("verified_timestamp_seconds", float64(first.VerifiedAt.Unix()), math.Inf(1))

	r.exec("DELETE FROM items WHERE id = 301; SET sql_log_bin = 0; DELETE FROM items; SET sql_log_bin = 1")
	leader.untilMetric("mass_delete_documents", 300, 300)
	leader.untilAnswers("/readyz", 503, "mass_delete")
	r.answers(1, "stopped before removing 300 of the 300", "wait")
	r.tidemark("jobs", "resume", r.untilJob("reconcile", func(job listedJob) bool { return job.State == "paused" }).ID, "--force")
	r.wait()
	r.engineSays(`"count":0\b`, "GET", "/"+r.alias("items")+"/_count", "")
}

func TestTheAuditHoldsNothingUpAndResumes(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(5000)
	r.configure(itemsIndex)
	r.tidemark("run", "--once")
	const slowAudit = itemsIndex + "scan: {page_size: 250}\nverify: {interval: 1s, max_rows_per_second: %d}"
	r.configuref(slowAudit, 250)
	leader := r.start("run")
	audit := r.untilJob("repair", func(job listedJob) bool { return job.Rows > 0 })
	leader.stop()

	// At this pace it takes an hour.
	r.configuref(slowAudit, 1)
	r.tidemark("run", "--once")
	r.start("run")
	r.untilJob("repair", func(job listedJob) bool {
		return job.ID == audit.ID && job.Rows >= audit.Rows && waitsFor("held to 1 rows a second")(job)
	})
	r.renameItem(1)
	r.wait()
	r.tidemark("verify", "--repair")
	r.tidemark("rebuild", r.alias("items"))
	r.equal("items", itemsOracle)
	r.answers(0, `(?m)^`+audit.ID+` +repair .* cancelled .* lost the alias`, "jobs", "list")
}

func TestTheAuditGivesWayToOtherJobs(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{})
	r.createItems(10)
	r.exec("CREATE TABLE others LIKE items; INSERT INTO others SELECT * FROM items")
	r.configure(itemsIndex)
	r.tidemark("run", "--once")

	load := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile(`(?s)tidemark:scan .*others|others.*tidemark:scan`)})
	r.configure("indexes: {items: {table: items, exclude: [updated_at]}, others: {table: others}}\nverify: {interval: 2s}")
	r.start("run")
	r.must(load.Await(r.ctx, 1))
	r.untilJob("repair", waitsFor("behind job"))
	held := time.Now()
	load.Release()
	r.untilVerified(held)
}
