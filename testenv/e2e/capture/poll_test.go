package capture

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

const pollMode = "mysql: {mode: poll}\nscan: {page_size: 10, poll_interval: 100ms, safety_margin: 1s}\n" + rig.ShortLease

// pollQuery tells a poll's scan from a snapshot's by the columns that it compares.
var pollQuery = regexp.MustCompile("tidemark:scan.*`name`")

func startPolling(r *rig.Rig, rows int) *rig.Daemon {
	r.Helper()
	r.SelectOnly()
	r.CreateItems(rows)
	r.Configure(rig.ItemsIndex + pollMode)
	d := r.Start("run")
	r.Wait()
	return d
}

// untilPolled waits for so many more pages.
func untilPolled(r *rig.Rig, more int) {
	r.Helper()
	goal := len(r.MySQLProxy.Queries(pollQuery)) + more
	r.Until(func() error {
		if pages := len(r.MySQLProxy.Queries(pollQuery)); pages < goal {
			return fmt.Errorf("%d of %d pages were polled", pages, goal)
		}
		return nil
	})
}

// onlySnapshotRan rules out that a full pass hid what polling missed.
func onlySnapshotRan(r *rig.Rig) {
	r.Helper()
	if jobs := r.Status().Jobs; len(jobs) != 1 {
		r.Failf("the jobs are %+v, want only the snapshot", jobs)
	}
}

// Some rows are in the overlap from the start, and more share one second than a page holds.
func TestPollReadsTheOverlapAgainAndWritesOnce(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.SelectOnly()
		r.CreateItems(60)
		r.Exec("UPDATE items SET updated_at = NOW() WHERE id > 35")
		r.Configure(rig.ItemsIndex + pollMode)
		d := r.Start("run")
		r.Wait()
		r.Exec("INSERT INTO items (id, name) SELECT id + 100, 'tied' FROM items WHERE id <= 25")
		r.Wait()
		untilPolled(r, 100)
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		r.WrittenOnce("items", 85)

		// Each of these has the time of the one before, and the last restores the first.
		for _, name := range []string{"first", "second", "first"} {
			r.Exec("SET @second = IFNULL((SELECT updated_at FROM items WHERE id = 1 AND name <> 'old'), NOW() + INTERVAL 1 SECOND);" +
				"UPDATE items SET name = '" + name + "', updated_at = @second WHERE id = 1")
			r.UntilDocument("items", "1", `{"id":1,"name":"`+name+`"}`)
		}
		onlySnapshotRan(r)
		for _, said := range []string{"hard deletes", "a commit later than scan.overlap"} {
			if times := strings.Count(d.Log(), said); times != 1 {
				r.Failf("the log says %q %d times, want once", said, times)
			}
		}
	})
}

func TestPollSurvivesChangesDuringARound(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		startPolling(r, 100)
		secondPage := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: regexp.MustCompile(pollQuery.String() + ".* OR ")})
		r.Exec("UPDATE items SET name = 'new', updated_at = NOW() - INTERVAL 30 SECOND WHERE id <= 50")
		r.Must(secondPage.Await(r.Ctx, 1))
		r.UntilDocument("items", "10", `{"id":10,"name":"new"}`)
		// Rows behind the cursor go, one behind it and one far older change, and one is new.
		r.Exec(`DELETE FROM items WHERE id <= 8; UPDATE items SET name = 'newer' WHERE id IN (9, 90); INSERT INTO items (id, name) VALUES (0, 'inserted')`)
		secondPage.Release()
		r.Wait()
		if report := r.Compare("items", rig.ItemsOracle); report.Missing+report.Stale != 0 || report.Orphaned != 8 {
			r.Failf("want only the 8 hard deletes left over: %v", report.Err())
		}
		onlySnapshotRan(r)
		r.Tidemark("wait", "--reconcile")
		r.Equal("items", rig.ItemsOracle)
	})
}

func TestPollResumesAtAPageThatFailed(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		first := startPolling(r, 100)
		fourthPage := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Fail, Match: regexp.MustCompile(pollQuery.String() + ".*`id` > 30\\b")})
		r.Exec("UPDATE items SET name = 'new', updated_at = NOW() - INTERVAL 30 SECOND")
		r.Must(fourthPage.Await(r.Ctx, 3))
		first.MustStop()
		r.EngineSays(`"failed":0`, "POST", "/"+r.Alias("items")+"/_refresh", "")
		if stale := r.Compare("items", rig.ItemsOracle).Stale; stale != 70 {
			r.Failf("%d documents are stale before the failing page has been read, want 70", stale)
		}
		fourthPage.Release()
		sent := len(r.MySQLProxy.Queries(pollQuery))
		r.Start("run")
		r.Wait()
		if resumed := r.MySQLProxy.Queries(pollQuery)[sent]; !strings.Contains(resumed, "`id` > 30") {
			r.Failf("the first page after the restart is %s", resumed)
		}
		r.Equal("items", rig.ItemsOracle)
		onlySnapshotRan(r)
	})
}

// untilClockPasses waits for rounds that begin so long after row 2's time.
func untilClockPasses(r *rig.Rig, seconds int) {
	r.Helper()
	r.Until(func() error {
		return r.Holds("the clock is not there yet", fmt.Sprintf("SELECT NOW() > updated_at + INTERVAL %d SECOND FROM items WHERE id = 2", seconds))
	})
	untilPolled(r, 3)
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
			r := rig.New(t, rig.Setup{})
			r.SelectOnly()
			r.Exec("GRANT " + c.grant + " ON *.* TO " + r.ID)
			r.CreateItems(3)
			r.Configure(rig.ItemsIndex + "mysql: {mode: poll}\nscan: {poll_interval: 100ms, safety_margin: 0s, " + c.scan + "}")
			r.Start("run")
			r.Wait()
			late := r.Session()
			_, err := late.ExecContext(r.Ctx, "BEGIN; UPDATE items SET name = 'late' WHERE id = 1")
			r.Must(err)
			r.Exec("UPDATE items SET name = 'prompt' WHERE id = 2")
			r.UntilDocument("items", "2", `{"id":2,"name":"prompt"}`)
			untilClockPasses(r, 3)
			_, err = late.ExecContext(r.Ctx, "COMMIT")
			r.Must(err)
			r.UntilDocument("items", "1", `{"id":1,"name":"late"}`)
			r.Wait()
			if c.found == "snapshot" {
				onlySnapshotRan(r)
			} else {
				r.UntilJob(c.found, func(job rig.ListedJob) bool { return job.State == "done" })
			}
		})
	}
}

func TestPollDoesNotLoopOnARowThatFails(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.SelectOnly()
		r.CreateItems(0)
		r.Configure(pollMode + "indexes: {items: {table: items, exclude: [updated_at], mappings: {properties: {name: {type: long}}}}}")
		r.Start("run")
		r.Wait()
		r.Exec("INSERT INTO items (id, name) VALUES (1, 'no number'), (2, '2')")
		r.Answers(3, "failed documents remain: 1", "wait")
		tries := len(r.Writes("items")["1"])
		untilPolled(r, 30)
		r.Answers(3, "failed documents remain: 1", "wait")
		if again := len(r.Writes("items")["1"]); again != tries {
			r.Failf("the failing row was sent %d times, and then %d more", tries, again-tries)
		}
		r.Exec("UPDATE items SET name = '1' WHERE id = 1")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
	})
}

// storePollPosition stands in for a run that ended when MySQL's clock and ours showed these times.
func storePollPosition(r *rig.Rig, mysql, ours time.Time) {
	r.Helper()
	_, state, err := r.Engine.Do(r.Ctx, "GET", "/"+r.Pipeline()+"/_source/state", nil)
	r.Must(err)
	position, err := json.Marshal(map[string]time.Time{"through": mysql, "clock": mysql, "local": ours})
	r.Must(err)
	stored := regexp.MustCompile(`"poll":\{[^{}]*(\{[^{}]*(\{[^{}]*\}[^{}]*)*\})?\}`)
	if !stored.Match(state) {
		r.Failf("no poll position in %s", state)
	}
	r.EngineSays(`"updated"`, "PUT", "/"+r.Pipeline()+"/_doc/state", stored.ReplaceAllString(string(state), `"poll":`+string(position)))
}

func TestPollSurvivesClocksGoingBack(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.SelectOnly()
		r.CreateItems(3)
		r.Exec("ALTER TABLE items MODIFY updated_at DATETIME NOT NULL")
		r.Configure(rig.ItemsIndex + "mysql: {mode: poll, time_zone: Europe/Berlin}")
		resumeAfter := func(mysql, ours time.Time, id int, wall string) {
			storePollPosition(r, mysql, ours)
			r.Exec(fmt.Sprintf("UPDATE items SET name = 'new', updated_at = '%s' WHERE id = %d", wall, id))
			d := r.Start("run")
			r.Wait()
			r.Equal("items", rig.ItemsOracle)
			d.MustStop()
		}
		r.Tidemark("run", "--once")

		// Berlin's clocks showed 02:58, went back at 03:00, and showed 02:10.
		beforeTheChange := time.Date(2025, time.October, 26, 0, 58, 0, 0, time.UTC)
		resumeAfter(beforeTheChange, beforeTheChange, 1, "2025-10-26 02:10:00")

		// MySQL's clock was three hours fast, and has been put right.
		berlin, err := time.LoadLocation("Europe/Berlin")
		r.Must(err)
		now := time.Now()
		resumeAfter(now.Add(3*time.Hour), now, 2, now.In(berlin).Format(time.DateTime))
		onlySnapshotRan(r)
	})
}

func TestPollStandbyTakesOver(t *testing.T) {
	rig.InModes(t, []string{"kafka"}, func(r *rig.Rig) {
		first := startPolling(r, 3)
		r.Start("run")
		first.MustKill()
		r.Exec("UPDATE items SET name = 'new'")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		onlySnapshotRan(r)
	})
}

func TestIdlePollReadsOnlyItsWindow(t *testing.T) {
	t.Parallel()
	// MariaDB keeps no counters by user unless it is asked to.
	server := rig.PrivateMySQL(t, testenv.MySQLOptions{Args: []string{"--performance-schema=ON"}})
	pollIdly(rig.New(t, rig.Setup{Server: server}), 5000)
}

// pollIdly counts the rows that MySQL's storage engine hands to the product's user.
func pollIdly(r *rig.Rig, rows int) {
	const recent, rounds = 5, 20
	r.SelectOnly()
	r.CreateItems(min(rows, 1000))
	for have := 1000; have < rows; have *= 2 {
		r.Exec(fmt.Sprintf("INSERT INTO items SELECT id + %[1]d, name, updated_at + INTERVAL %[1]d SECOND FROM items WHERE id + %[1]d <= %[2]d", have, rows))
	}
	r.Configure("mysql: {mode: poll}\nscan: {poll_interval: 100ms, safety_margin: 0s, overlap: 1h}\nindexes: {items: {table: items, where: id <= 10}}")
	r.Start("run")
	r.UntilSnapshot(func(job product.Job) bool { return job.State == "done" })
	r.Exec(fmt.Sprintf("UPDATE items SET name = 'new' WHERE id <= %d", recent))
	r.Wait()

	// While a round is held, none of its queries is half counted.
	sample := func() (reads, polls int) {
		held := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: pollQuery})
		defer held.Release()
		r.Must(held.Await(r.Ctx, 1))
		counters := "performance_schema.status_by_user WHERE USER = '" + r.ID + "' AND VARIABLE_NAME LIKE 'Handler_read%'"
		r.Must(r.DB.QueryRowContext(r.Ctx, "SELECT SUM(VARIABLE_VALUE) DIV 1 FROM "+counters).Scan(&reads))
		return reads, len(r.MySQLProxy.Queries(pollQuery))
	}
	readsBefore, pollsBefore := sample()
	untilPolled(r, rounds)
	reads, polls := sample()
	each := float64(reads-readsBefore) / float64(polls-pollsBefore)
	r.Logf("%d rows, %d in the window: Handler_read_* rose by %.1f a round", rows, recent, each)
	if each < recent || each > 20*recent {
		r.Failf("a round costs %.1f handler reads, want little more than the %d rows of its window", each, recent)
	}
}
