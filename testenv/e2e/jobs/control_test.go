package jobs

import (
	"errors"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// One rebuild is cancelled. The next outlives its watcher, a pause and its leader.
func TestJobsAreStoredAndControlled(t *testing.T) {
	t.Parallel()
	const rows = 1000
	const config = rig.ShortLease + "indexes: {items: {table: items, exclude: [updated_at], settings: {refresh_interval: 7s, number_of_replicas: 2}}}\n"
	r := rig.New(t, rig.Setup{})
	items := r.Alias("items")
	r.CreateItems(rows)
	r.Configure(config)
	r.Tidemark("run", "--once")

	// The tail and the question itself are two running threads.
	r.Configure(config + "scan: {max_threads_running: 1}")
	watcher, verify := r.Launch("rebuild", items), r.Launch("verify")
	job := r.UntilJob("rebuild", rig.WaitsFor("MySQL is busy"))
	r.Until(func() error {
		if !strings.Contains(verify.Log(), "MySQL is busy") {
			return errors.New("verify does not say that it yields")
		}
		return nil
	})
	verify.MustKill()
	if job.Rows != 0 {
		r.Failf("the job did %d rows while MySQL was busy", job.Rows)
	}
	r.Answers(0, "job 2 cancelled", "jobs", "cancel", job.ID)
	watcher.EndsWith(1, "job 2, the rebuild of .* was cancelled")
	r.Answers(2, "already ended: it is cancelled", "jobs", "resume", job.ID)
	r.Answers(2, `there is no job "99"`, "jobs", "pause", "99")

	r.Configure(config + "scan: {page_size: 10, max_rows_per_second: 20}")
	leader := r.Start("run")
	r.UntilDeleted("items-000002")
	watcher = r.Launch("rebuild", items)
	job = r.UntilJob("rebuild", func(job rig.ListedJob) bool { return job.Rows >= 20 && rig.WaitsFor("held to 20 rows a second")(job) })
	r.Must(watcher.Signal(syscall.SIGINT))
	watcher.EndsWith(1, "interrupted; job 3 is still running")
	r.UntilJob("rebuild", func(later rig.ListedJob) bool { return later.Rows > job.Rows })
	r.Answers(2, "already running as job 3.*`tidemark jobs resume 3 --wait`", "rebuild", items)
	r.Answers(2, "already running as job 3", "rollback", items)

	r.Tidemark("jobs", "pause", job.ID)
	r.Answers(0, `3 +rebuild +\S+-000003 +paused .*jobs resume 3`, "jobs", "list")
	r.EngineSays(`"refresh_interval":"-1"`, "GET", "/"+items+"-000003/_settings", "")
	r.EngineSays(`"number_of_replicas":"0"`, "GET", "/"+items+"-000003/_settings", "")
	r.Exec("UPDATE items SET name = 'new', updated_at = updated_at WHERE id = 1; DELETE FROM items WHERE id = 2")
	r.Wait()
	r.ServedBy("items", 1)
	r.Equal("items", rig.ItemsOracle)
	r.UntilDocument("items-000003", "1", `{"id": 1, "name": "new"}`)

	paused := r.UntilJob("rebuild", func(job rig.ListedJob) bool { return job.State == "paused" })
	r.Tidemark("jobs", "resume", job.ID)
	r.UntilJob("rebuild", func(job rig.ListedJob) bool { return job.Rows > paused.Rows })
	leader.MustKill()
	saved := r.UntilJob("rebuild", func(job rig.ListedJob) bool { return job.State == "running" })

	r.Configure(config)
	r.Answers(0, "rebuild of .* done: 1,000 rows; the alias now points to .*-000003", "jobs", "resume", job.ID, "--wait")
	r.Answers(0, "job 3, the rebuild of .* was done", "jobs", "resume", job.ID, "--wait")
	r.ServedBy("items", 3)
	r.Equal("items", rig.ItemsOracle)
	r.EngineSays(`"refresh_interval":"7s"`, "GET", "/"+items+"/_settings", "")
	r.EngineSays(`"number_of_replicas":"2"`, "GET", "/"+items+"/_settings", "")
	writes := r.Writes("items-000003")
	for id := 3; id <= saved.Rows; id++ {
		if history := writes[strconv.Itoa(id)]; len(history) != 1 {
			r.Failf("row %d is before the saved cursor, but was written %d times", id, len(history))
		}
	}
}

// A rebuild's early write is held until a live change is waiting too, and a later
// one for good. Behind the job's queue, the change would never arrive.
func TestLiveChangesPassAJob(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.CreateItems(5000)
		if r.Broker == "" {
			r.Configure(rig.ItemsIndex + "lanes: 1\nscan: {page_size: 1000}")
		} else {
			r.Configure(rig.ItemsIndex + "scan: {page_size: 100}\nkafka: {partitions: 1, max_job_backlog: 500}")
		}
		r.Start("run")
		r.Wait()

		early := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "1"})
		late := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "3500"})
		rebuild := r.Launch("rebuild", r.Alias("items"))
		r.Must(early.Await(r.Ctx, 1))
		if r.Broker != "" {
			r.UntilJob("rebuild", rig.WaitsFor("the sinks lag"))
		}
		reads := len(r.MySQLProxy.Queries(rig.FenceQuery))
		r.Exec("UPDATE items SET name = 'live' WHERE id = 5000")
		r.Until(func() error {
			if len(r.MySQLProxy.Queries(rig.FenceQuery)) == reads {
				return errors.New("the tail has not seen the change")
			}
			return nil
		})
		early.Release()
		r.UntilDocument("items", "5000", `{"id": 5000, "name": "live"}`)
		r.Must(late.Await(r.Ctx, 1))
		late.Release()
		rebuild.EndsWith(0, "the alias now points to")
		r.Equal("items", rig.ItemsOracle)
	})
}
