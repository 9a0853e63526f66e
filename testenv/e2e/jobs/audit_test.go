package jobs

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// audited is an index's part of `status --json` that the audit fills in.
type audited struct {
	VerifiedAt time.Time `json:"verified_at"`
	Drift      struct{ Missing, Stale, Orphaned, Remaining int }
}

// untilVerified waits for a comparison of the items that began after a time.
func untilVerified(r *rig.Rig, after time.Time) (index audited) {
	r.Helper()
	r.Until(func() error {
		var status struct{ Indexes map[string]audited }
		r.Must(json.Unmarshal([]byte(r.Tidemark("status", "--json").Stdout), &status))
		index = status.Indexes[r.Alias("items")]
		if !index.VerifiedAt.After(after) {
			return fmt.Errorf("it was last verified at %s", index.VerifiedAt)
		}
		return nil
	})
	return index
}

func TestTheAuditRepairsAndKeepsItsFindingsInView(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(300)
	r.Exec("INSERT INTO items (id, name) VALUES (301, 'large')")
	// Row 301 is a listed failure, and so no drift.
	const settings = "indexes: {items: {table: items, exclude: [updated_at], computed: {pad: \"IF(id = 301, REPEAT('x', 500), '')\"}}}\n" +
		"limits: {max_document_bytes: 200}\n"
	r.Configure(settings)
	r.Answers(3, "remain: 1", "run", "--once")
	r.Answers(0, `live +1 +not yet`, "status")

	r.Exec("SET sql_log_bin = 0; UPDATE items SET name = 'hidden' WHERE id = 1; DELETE FROM items WHERE id = 2; INSERT INTO items (id, name) VALUES (400, 'new'); SET sql_log_bin = 1")
	r.Configure(rig.AnyPort + settings + "verify: {interval: 1s}")
	leader := r.Start("run")
	first := untilVerified(r, time.Time{})
	later := untilVerified(r, first.VerifiedAt)
	if d := later.Drift; d.Missing != 1 || d.Stale != 1 || d.Orphaned != 1 || d.Remaining != 0 {
		r.Failf("after a clean audit the drift is %+v, want one of each kind and none remaining", d)
	}
	r.Equal("items", "SELECT id, JSON_OBJECT('id', id, 'name', name, 'pad', '') FROM items WHERE id <> 301")
	r.Answers(0, `(?s)\[drift_repaired\].*on its way: 3.*live +1 +\d+s ago`, "status")
	leader.UntilMetric("verified_timestamp_seconds", float64(first.VerifiedAt.Unix()), math.Inf(1))

	r.Exec("DELETE FROM items WHERE id = 301; SET sql_log_bin = 0; DELETE FROM items; SET sql_log_bin = 1")
	leader.UntilMetric("mass_delete_documents", 300, 300)
	leader.UntilAnswers("/readyz", 503, "mass_delete")
	r.Answers(1, "stopped before removing 300 of the 300", "wait")
	r.Tidemark("jobs", "resume", r.UntilJob("reconcile", func(job rig.ListedJob) bool { return job.State == "paused" }).ID, "--force")
	r.Wait()
	r.EngineSays(`"count":0\b`, "GET", "/"+r.Alias("items")+"/_count", "")
}

func TestTheAuditHoldsNothingUpAndResumes(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.CreateItems(5000)
	r.Configure(rig.ItemsIndex)
	r.Tidemark("run", "--once")
	const slowAudit = rig.ItemsIndex + "scan: {page_size: 250}\nverify: {interval: 1s, max_rows_per_second: %d}"
	r.Configuref(slowAudit, 250)
	leader := r.Start("run")
	audit := r.UntilJob("repair", func(job rig.ListedJob) bool { return job.Rows > 0 })
	leader.MustStop()

	// At this pace it takes an hour.
	r.Configuref(slowAudit, 1)
	r.Tidemark("run", "--once")
	r.Start("run")
	r.UntilJob("repair", func(job rig.ListedJob) bool {
		return job.ID == audit.ID && job.Rows >= audit.Rows && rig.WaitsFor("held to 1 row a second")(job)
	})
	r.RenameItem(1)
	r.Wait()
	r.Tidemark("verify", "--repair")
	r.Tidemark("rebuild", r.Alias("items"))
	r.Equal("items", rig.ItemsOracle)
	r.Answers(0, `(?m)^`+audit.ID+` +repair .* cancelled .* lost the alias`, "jobs", "list")
}
