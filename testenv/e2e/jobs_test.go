package e2e

import (
	"errors"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// One rebuild is cancelled. The next outlives its watcher, a pause and its leader.
func TestJobsAreStoredAndControlled(t *testing.T) {
	t.Parallel()
	const rows = 1000
	const config = shortLease + "indexes: {items: {table: items, exclude: [updated_at], settings: {refresh_interval: 7s, number_of_replicas: 2}}}\n"
	r := newRig(t, setup{})
	items := r.alias("items")
	r.createItems(rows)
	r.configure(config)
	r.tidemark("run", "--once")

	// The tail and the question itself are two running threads.
	r.configure(config + "scan: {max_threads_running: 1}")
	watcher, verify := r.launch("rebuild", items), r.launch("verify")
	job := r.untilJob("rebuild", waitsFor("MySQL is busy"))
	r.until(func() error {
		if !strings.Contains(verify.Log(), "MySQL is busy") {
			return errors.New("verify does not say that it yields")
		}
		return nil
	})
	verify.kill()
	if job.Rows != 0 {
		r.failf("the job did %d rows while MySQL was busy", job.Rows)
	}
	r.answers(0, "job 2 cancelled", "jobs", "cancel", job.ID)
	watcher.endsWith(1, "job 2, the rebuild of .* was cancelled")
	r.answers(2, "already ended: it is cancelled", "jobs", "resume", job.ID)
	r.answers(2, `there is no job "99"`, "jobs", "pause", "99")

	r.configure(config + "scan: {page_size: 10, max_rows_per_second: 20}")
	leader := r.start("run")
	r.untilDeleted("items-000002")
	watcher = r.launch("rebuild", items)
	job = r.untilJob("rebuild", func(job listedJob) bool { return job.Rows >= 20 && waitsFor("held to 20 rows a second")(job) })
	r.must(watcher.Signal(syscall.SIGINT))
	watcher.endsWith(1, "interrupted; job 3 is still running")
	r.untilJob("rebuild", func(later listedJob) bool { return later.Rows > job.Rows })
	r.answers(2, "already running as job 3.*`tidemark jobs resume 3 --wait`", "rebuild", items)
	r.answers(2, "already running as job 3", "rollback", items)

	r.tidemark("jobs", "pause", job.ID)
	r.answers(0, `3 +rebuild +\S+-000003 +paused .*jobs resume 3`, "jobs", "list")
	r.engineSays(`"refresh_interval":"-1"`, "GET", "/"+items+"-000003/_settings", "")
	r.engineSays(`"number_of_replicas":"0"`, "GET", "/"+items+"-000003/_settings", "")
	r.exec("UPDATE items SET name = 'new', updated_at = updated_at WHERE id = 1; DELETE FROM items WHERE id = 2")
	r.wait()
	r.servedBy("items", 1)
	r.equal("items", itemsOracle)
	r.untilDocument("items-000003", "1", `{"id": 1, "name": "new"}`)

	paused := r.untilJob("rebuild", func(job listedJob) bool { return job.State == "paused" })
	r.tidemark("jobs", "resume", job.ID)
	r.untilJob("rebuild", func(job listedJob) bool { return job.Rows > paused.Rows })
	leader.kill()
	saved := r.untilJob("rebuild", func(job listedJob) bool { return job.State == "running" })

	r.configure(config)
	r.answers(0, "rebuild of .* done: 1,000 rows; the alias now points to .*-000003", "jobs", "resume", job.ID, "--wait")
	r.answers(0, "job 3, the rebuild of .* was done", "jobs", "resume", job.ID, "--wait")
	r.servedBy("items", 3)
	r.equal("items", itemsOracle)
	r.engineSays(`"refresh_interval":"7s"`, "GET", "/"+items+"/_settings", "")
	r.engineSays(`"number_of_replicas":"2"`, "GET", "/"+items+"/_settings", "")
	writes := r.writes("items-000003")
	for id := 3; id <= saved.Rows; id++ {
		if history := writes[strconv.Itoa(id)]; len(history) != 1 {
			r.failf("row %d is before the saved cursor, but was written %d times", id, len(history))
		}
	}
}

// A rebuild's early write is held until a live change is waiting too, and a later
// one for good. Behind the job's queue, the change would never arrive.
func TestLiveChangesPassAJob(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createItems(5000)
		if r.broker == "" {
			r.configure(itemsIndex + "lanes: 1\nscan: {page_size: 1000}")
		} else {
			r.configure(itemsIndex + "scan: {page_size: 100}\nkafka: {partitions: 1, max_job_backlog: 500}")
		}
		r.start("run")
		r.wait()

		early := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "1"})
		late := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "3500"})
		rebuild := r.launch("rebuild", r.alias("items"))
		r.must(early.Await(r.ctx, 1))
		if r.broker != "" {
			r.untilJob("rebuild", waitsFor("the sinks lag"))
		}
		reads := len(r.mysqlProxy.Queries(fenceQuery))
		r.exec("UPDATE items SET name = 'live' WHERE id = 5000")
		r.until(func() error {
			if len(r.mysqlProxy.Queries(fenceQuery)) == reads {
				return errors.New("the tail has not seen the change")
			}
			return nil
		})
		early.Release()
		r.untilDocument("items", "5000", `{"id": 5000, "name": "live"}`)
		r.must(late.Await(r.ctx, 1))
		late.Release()
		rebuild.endsWith(0, "the alias now points to")
		r.equal("items", itemsOracle)
	})
}
