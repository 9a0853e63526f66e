package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

const pollMode = "mysql: {mode: poll}\nscan: {page_size: 10, poll_interval: 100ms, safety_margin: 1s}\n" + shortLease

// pollQuery tells a poll's scan from a snapshot's by the columns that it compares.
var pollQuery = regexp.MustCompile("tidemark:scan.*`name`")

// selectOnly takes away all that the product's user has beyond SELECT.
func (r *rig) selectOnly() {
	r.Helper()
	r.exec("REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM " + r.id)
}

func (r *rig) startPolling(rows int) *daemon {
	r.Helper()
	r.selectOnly()
	r.createItems(rows)
	r.configure(itemsIndex + pollMode)
	d := r.start("run")
	r.wait()
	return d
}

// untilPolled waits for so many more pages.
func (r *rig) untilPolled(more int) {
	r.Helper()
	goal := len(r.mysqlProxy.Queries(pollQuery)) + more
	r.until(func() error {
		if pages := len(r.mysqlProxy.Queries(pollQuery)); pages < goal {
			return fmt.Errorf("%d of %d pages were polled", pages, goal)
		}
		return nil
	})
}

// onlySnapshotRan rules out that a full pass hid what polling missed.
func (r *rig) onlySnapshotRan() {
	r.Helper()
	if jobs := r.status().Jobs; len(jobs) != 1 {
		r.failf("the jobs are %+v, want only the snapshot", jobs)
	}
}

// Some rows are in the overlap from the start, and more share one second than a page holds.
func TestPollReadsTheOverlapAgainAndWritesOnce(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.selectOnly()
		r.createItems(60)
		r.exec("UPDATE items SET updated_at = NOW() WHERE id > 35")
		r.configure(itemsIndex + pollMode)
		d := r.start("run")
		r.wait()
		r.exec("INSERT INTO items (id, name) SELECT id + 100, 'tied' FROM items WHERE id <= 25")
		r.wait()
		r.untilPolled(100)
		r.wait()
		r.equal("items", itemsOracle)
		r.writtenOnce("items", 85)

		// Each of these has the time of the one before, and the last restores the first.
		for _, name := range []string{"first", "second", "first"} {
			r.exec("SET @second = IFNULL((SELECT updated_at FROM items WHERE id = 1 AND name <> 'old'), NOW() + INTERVAL 1 SECOND);" +
				"UPDATE items SET name = '" + name + "', updated_at = @second WHERE id = 1")
			r.untilDocument("items", "1", `{"id":1,"name":"`+name+`"}`)
		}
		r.onlySnapshotRan()
		for _, said := range []string{"hard deletes", "a commit later than scan.overlap"} {
			if times := strings.Count(d.Log(), said); times != 1 {
				r.failf("the log says %q %d times, want once", said, times)
			}
		}
	})
}

func TestPollSurvivesChangesDuringARound(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.startPolling(100)
		secondPage := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile(pollQuery.String() + ".* OR ")})
		r.exec("UPDATE items SET name = 'new', updated_at = NOW() - INTERVAL 30 SECOND WHERE id <= 50")
		r.must(secondPage.Await(r.ctx, 1))
		r.untilDocument("items", "10", `{"id":10,"name":"new"}`)
		// Rows behind the cursor go, one behind it and one far older change, and one is new.
		r.exec(`DELETE FROM items WHERE id <= 8; UPDATE items SET name = 'newer' WHERE id IN (9, 90); INSERT INTO items (id, name) VALUES (0, 'inserted')`)
		secondPage.Release()
		r.wait()
		if report := r.compare("items", itemsOracle); report.Missing+report.Stale != 0 || report.Orphaned != 8 {
			r.failf("want only the 8 hard deletes left over: %v", report.Err())
		}
		r.onlySnapshotRan()
		r.tidemark("wait", "--reconcile")
		r.equal("items", itemsOracle)
	})
}

func TestPollResumesAtAPageThatFailed(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		first := r.startPolling(100)
		fourthPage := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Fail, Match: regexp.MustCompile(pollQuery.String() + ".*`id` > 30\\b")})
		r.exec("UPDATE items SET name = 'new', updated_at = NOW() - INTERVAL 30 SECOND")
		r.must(fourthPage.Await(r.ctx, 3))
		first.stop()
		r.engineSays(`"failed":0`, "POST", "/"+r.alias("items")+"/_refresh", "")
		if stale := r.compare("items", itemsOracle).Stale; stale != 70 {
			r.failf("%d documents are stale before the failing page has been read, want 70", stale)
		}
		fourthPage.Release()
		sent := len(r.mysqlProxy.Queries(pollQuery))
		r.start("run")
		r.wait()
		if resumed := r.mysqlProxy.Queries(pollQuery)[sent]; !strings.Contains(resumed, "`id` > 30") {
			r.failf("the first page after the restart is %s", resumed)
		}
		r.equal("items", itemsOracle)
		r.onlySnapshotRan()
	})
}

// untilClockPasses waits for rounds that begin so long after row 2's time.
func (r *rig) untilClockPasses(seconds int) {
	r.Helper()
	r.until(func() error {
		return r.holds("the clock is not there yet", fmt.Sprintf("SELECT NOW() > updated_at + INTERVAL %d SECOND FROM items WHERE id = 2", seconds))
	})
	r.untilPolled(3)
}

func TestPollFindsLateCommits(t *testing.T) {
	t.Parallel()
	// The commit comes 4 s after its time: inside the first overlap, and beyond the others.
	for name, c := range map[string]struct{ grant, scan, found string }{
		"within the overlap":        {"USAGE", "overlap: 1m", "snapshot"},
		"while it can be seen":      {"PROCESS", "overlap: 1s", "snapshot"},
		"by the periodic reconcile": {"USAGE", "overlap: 1s, reconcile_interval: 6s", "repair"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, setup{})
			r.selectOnly()
			r.exec("GRANT " + c.grant + " ON *.* TO " + r.id)
			r.createItems(3)
			r.configure(itemsIndex + "mysql: {mode: poll}\nscan: {poll_interval: 100ms, safety_margin: 0s, " + c.scan + "}")
			r.start("run")
			r.wait()
			late := r.session()
			_, err := late.ExecContext(r.ctx, "BEGIN; UPDATE items SET name = 'late' WHERE id = 1")
			r.must(err)
			r.exec("UPDATE items SET name = 'prompt' WHERE id = 2")
			r.untilDocument("items", "2", `{"id":2,"name":"prompt"}`)
			r.untilClockPasses(3)
			_, err = late.ExecContext(r.ctx, "COMMIT")
			r.must(err)
			r.untilDocument("items", "1", `{"id":1,"name":"late"}`)
			r.wait()
			if c.found == "snapshot" {
				r.onlySnapshotRan()
			} else {
				r.untilJob(c.found, func(job listedJob) bool { return job.State == "done" })
			}
		})
	}
}

func TestPollDoesNotLoopOnARowThatFails(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.selectOnly()
		r.createItems(0)
		r.configure(pollMode + "indexes: {items: {table: items, exclude: [updated_at], mappings: {properties: {name: {type: long}}}}}")
		r.start("run")
		r.wait()
		r.exec("INSERT INTO items (id, name) VALUES (1, 'no number'), (2, '2')")
		r.answers(3, "failed documents remain: 1", "wait")
		tries := len(r.writes("items")["1"])
		r.untilPolled(30)
		r.answers(3, "failed documents remain: 1", "wait")
		if again := len(r.writes("items")["1"]); again != tries {
			r.failf("the failing row was sent %d times, and then %d more", tries, again-tries)
		}
		r.exec("UPDATE items SET name = '1' WHERE id = 1")
		r.wait()
		r.equal("items", itemsOracle)
	})
}

// storePollPosition stands in for a run that ended when MySQL's clock and ours showed these times.
func (r *rig) storePollPosition(mysql, ours time.Time) {
	r.Helper()
	_, state, err := r.engine.Do(r.ctx, "GET", "/"+r.pipeline()+"/_source/state", nil)
	r.must(err)
	position, err := json.Marshal(map[string]time.Time{"through": mysql, "clock": mysql, "local": ours})
	r.must(err)
	stored := regexp.MustCompile(`"poll":\{[^{}]*(\{[^{}]*(\{[^{}]*\}[^{}]*)*\})?\}`)
	if !stored.Match(state) {
		r.failf("no poll position in %s", state)
	}
	r.engineSays(`"updated"`, "PUT", "/"+r.pipeline()+"/_doc/state", stored.ReplaceAllString(string(state), `"poll":`+string(position)))
}

func TestPollSurvivesClocksGoingBack(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.selectOnly()
		r.createItems(3)
		r.exec("ALTER TABLE items MODIFY updated_at DATETIME NOT NULL")
		r.configure(itemsIndex + "mysql: {mode: poll, time_zone: Europe/Berlin}")
		resumeAfter := func(mysql, ours time.Time, id int, wall string) {
			r.storePollPosition(mysql, ours)
			r.exec(fmt.Sprintf("UPDATE items SET name = 'new', updated_at = '%s' WHERE id = %d", wall, id))
			d := r.start("run")
			r.wait()
			r.equal("items", itemsOracle)
			d.stop()
		}
		r.tidemark("run", "--once")

		// Berlin's clocks showed 02:58, went back at 03:00, and showed 02:10.
		beforeTheChange := time.Date(2025, time.October, 26, 0, 58, 0, 0, time.UTC)
		resumeAfter(beforeTheChange, beforeTheChange, 1, "2025-10-26 02:10:00")

		// MySQL's clock was three hours fast, and has been put right.
		berlin, err := time.LoadLocation("Europe/Berlin")
		r.must(err)
		now := time.Now()
		resumeAfter(now.Add(3*time.Hour), now, 2, now.In(berlin).Format(time.DateTime))
		r.onlySnapshotRan()
	})
}

func TestPollStandbyTakesOver(t *testing.T) {
	inModes(t, []string{"kafka"}, func(r *rig) {
		first := r.startPolling(3)
		r.start("run")
		first.kill()
		r.exec("UPDATE items SET name = 'new'")
		r.wait()
		r.equal("items", itemsOracle)
		r.onlySnapshotRan()
	})
}

func TestIdlePollReadsOnlyItsWindow(t *testing.T) {
	t.Parallel()
	// MariaDB keeps no counters by user unless it is asked to.
	server := privateMySQL(t, testenv.MySQLOptions{Args: []string{"--performance-schema=ON"}})
	newRig(t, setup{server: server}).pollIdly(5000)
}

// pollIdly counts the rows that MySQL's storage engine hands to the product's user.
func (r *rig) pollIdly(rows int) {
	const recent, rounds = 5, 20
	r.selectOnly()
	r.createItems(min(rows, 1000))
	for have := 1000; have < rows; have *= 2 {
		r.exec(fmt.Sprintf("INSERT INTO items SELECT id + %[1]d, name, updated_at + INTERVAL %[1]d SECOND FROM items WHERE id + %[1]d <= %[2]d", have, rows))
	}
	r.configure("mysql: {mode: poll}\nscan: {poll_interval: 100ms, safety_margin: 0s, overlap: 1h}\nindexes: {items: {table: items, where: id <= 10}}")
	r.start("run")
	r.untilSnapshot(func(job product.Job) bool { return job.State == "done" })
	r.exec(fmt.Sprintf("UPDATE items SET name = 'new' WHERE id <= %d", recent))
	r.wait()

	// While a round is held, none of its queries is half counted.
	sample := func() (reads, polls int) {
		held := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: pollQuery})
		defer held.Release()
		r.must(held.Await(r.ctx, 1))
		counters := "performance_schema.status_by_user WHERE USER = '" + r.id + "' AND VARIABLE_NAME LIKE 'Handler_read%'"
		r.must(r.db.QueryRowContext(r.ctx, "SELECT SUM(VARIABLE_VALUE) DIV 1 FROM "+counters).Scan(&reads))
		return reads, len(r.mysqlProxy.Queries(pollQuery))
	}
	readsBefore, pollsBefore := sample()
	r.untilPolled(rounds)
	reads, polls := sample()
	each := float64(reads-readsBefore) / float64(polls-pollsBefore)
	r.Logf("%d rows, %d in the window: Handler_read_* rose by %.1f a round", rows, recent, each)
	if each < recent || each > 20*recent {
		r.failf("a round costs %.1f handler reads, want little more than the %d rows of its window", each, recent)
	}
}
