package jobs

import (
	"bytes"
	"fmt"
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
	"github.com/tidemark/tidemark/testenv/internal/product"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// The interrupted snapshots: 40 pages, stopped after at most 20.
const (
	pageSize     = 25
	snapshotRows = 40 * pageSize
	pagesBefore  = 20
)

func prepareSnapshot(r *rig.Rig) {
	r.Helper()
	r.CreateItems(snapshotRows)
	r.Configuref(rig.ItemsIndex+rig.ShortLease+"scan: {page_size: %d}", pageSize)
}

// interruptSnapshot starts a snapshot whose scan meets action halfway, and returns
// once most of the way there is confirmed and saved.
func interruptSnapshot(r *rig.Rig, action mysqlproxy.Action) (d *rig.Daemon, saved product.Job, release func()) {
	r.Helper()
	prepareSnapshot(r)
	halfway := r.TrapQuery(mysqlproxy.Rule{Action: action, Match: rig.ScanQuery, Skip: pagesBefore})
	d = r.Start("run")
	r.Must(halfway.Await(r.Ctx, 1))
	// Not all: a few of the scan's queries may be something other than pages.
	saved = r.UntilSnapshot(func(job product.Job) bool { return job.Rows >= pagesBefore*pageSize*3/4 })
	r.Until(func() error {
		if written := len(r.Writes("items")); written < saved.Rows {
			return fmt.Errorf("%d rows are confirmed, but %d written", saved.Rows, written)
		}
		return nil
	})
	return d, saved, halfway.Release
}

func finishSnapshot(r *rig.Rig) {
	r.Helper()
	r.Wait()
	r.Equal("items", rig.ItemsOracle)
	if job := r.Snapshot(); job.State != "done" {
		r.Failf("after wait the snapshot is %s, want done", job.State)
	}
}

func TestSnapshotResumesAfterKill(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka", "gtid"}, func(r *rig.Rig) {
		first, saved, release := interruptSnapshot(r, mysqlproxy.Hold)
		first.MustKill()
		release()
		r.Start("run")
		finishSnapshot(r)

		// Kafka may deliver an event twice, but only reading a row again gives it a new version.
		readAgain := 0
		for _, history := range r.Writes("items") {
			if history[0].Version != history[len(history)-1].Version {
				readAgain++
			}
		}
		if unconfirmed := pagesBefore*pageSize - saved.Rows; readAgain > unconfirmed {
			r.Failf("%d rows were read again, though at most %d were unconfirmed", readAgain, unconfirmed)
		}
	})
}

func TestSnapshotResumesAfterSIGTERM(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		first, _, release := interruptSnapshot(r, mysqlproxy.Hold)
		first.MustStop()
		if job := r.Snapshot(); job.State == "done" {
			r.Failf("half a snapshot is saved as done")
		}
		release()
		r.Start("run")
		finishSnapshot(r)
		r.WrittenOnce("items", snapshotRows)
	})
}

func TestFailedPageKeepsTheCursor(t *testing.T) {
	t.Parallel()
	for _, action := range []mysqlproxy.Action{mysqlproxy.Fail, mysqlproxy.CutReply} {
		t.Run(string(action), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{})
			first, _, release := interruptSnapshot(r, action)
			// Each stop saves, so the second run starts from the failing page and does nothing but fail.
			first.MustStop()
			before := r.Snapshot()
			if written := len(r.Writes("items")); before.State == "done" || before.Rows > written {
				r.Failf("the snapshot is %s at %d rows, with %d written", before.State, before.Rows, written)
			}
			release()
			again := r.TrapQuery(mysqlproxy.Rule{Action: action, Match: rig.ScanQuery})
			second := r.Start("run")
			r.Must(again.Await(r.Ctx, 3))
			second.MustStop()
			after := r.Snapshot()
			if len(before.Cursor) == 0 || !bytes.Equal(after.Cursor, before.Cursor) || after.Rows != before.Rows {
				r.Failf("failed pages moved the cursor from %s (%d rows) to %s (%d rows)", before.Cursor, before.Rows, after.Cursor, after.Rows)
			}

			again.Release()
			r.Start("run")
			finishSnapshot(r)
			r.WrittenOnce("items", snapshotRows)
		})
	}
}

// Later pages are accepted while one document of an early page is not, so a cursor
// that follows the newest acknowledgement rather than the oldest gap loses it.
func TestCursorStaysBeforeARejectedDocument(t *testing.T) {
	const rejected = 10*pageSize + 3
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		prepareSnapshot(r)
		busy := r.TrapBulk(searchproxy.Rule{Action: searchproxy.FailItems, Status: 429, ID: fmt.Sprint(rejected)})
		first := r.Start("run")
		r.Must(busy.Await(r.Ctx, 5))
		r.UntilSnapshot(func(job product.Job) bool { return job.Rows > 0 })
		first.MustKill()
		if job := r.Snapshot(); job.Rows >= rejected {
			r.Failf("%d rows are confirmed, though row %d was never accepted", job.Rows, rejected)
		}
		busy.Release()
		r.Start("run")
		finishSnapshot(r)
	})
}

func TestScanReadsPagesOfTheConfiguredSize(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(snapshotRows)
		r.Configuref(rig.ItemsIndex+"scan: {page_size: %d, order: updated_at}", pageSize)
		r.Tidemark("run", "--once")
		r.Equal("items", rig.ItemsOracle)
		page := regexp.MustCompile(fmt.Sprintf(`(?is)%s.*ORDER BY.*updated_at.*\bid\b.*LIMIT %d\b`, rig.ScanQuery, pageSize))
		if pages := len(r.MySQLProxy.Queries(page)); pages < snapshotRows/pageSize {
			r.Failf("%d queries match %s, want at least %d; the scan sent %q", pages, page, snapshotRows/pageSize, r.MySQLProxy.Queries(rig.ScanQuery))
		}
	})
}

func TestLoadReadsRangesAndResumesEach(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.CreateItems(snapshotRows)
		r.Configuref(rig.ItemsIndex+"lanes: 16\nscan: {page_size: %d}", pageSize)
		halfway := r.TrapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: rig.ScanQuery, Skip: pagesBefore})
		first := r.Start("run")
		r.Must(halfway.Await(r.Ctx, 1))
		r.UntilSnapshot(func(job product.Job) bool { return job.Rows >= pagesBefore*pageSize*3/4 })
		first.MustStop()
		halfway.Release()
		r.Tidemark("run", "--once")
		r.Equal("items", rig.ItemsOracle)
		r.WrittenOnce("items", snapshotRows)

		for _, start := range []int{250, 499, 748} {
			if sent := r.MySQLProxy.Queries(regexp.MustCompile(fmt.Sprintf("%s.*`id` > %d AND", rig.ScanQuery, start))); len(sent) == 0 {
				r.Failf("no scan starts after %d; the scans were %q", start, r.MySQLProxy.Queries(rig.ScanQuery))
			}
		}
		// A range whose last page has one row reads it by key.
		if byKey := r.MySQLProxy.Queries(regexp.MustCompile(rig.ReadQuery.String() + `.* IN \(\d+,`)); len(byKey) > 0 {
			r.Failf("rows were read by key: %q", byKey)
		}
	})
}

// At the limit this snapshot would take longer than the case may, so however slow
// the machine, it must be seen under way three times. Unlimited, it is one save's work.
func TestScanObeysMaxRowsPerSecond(t *testing.T) {
	const rows = 8000
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(rows)
		r.Configure(rig.ItemsIndex + "scan: {page_size: 20, max_rows_per_second: 20}")
		limited := r.Start("run")
		var job product.Job
		for range 3 {
			seen := job.Rows
			job = r.UntilSnapshot(func(job product.Job) bool { return job.Rows > seen || job.State == "done" })
		}
		if job.Rows > rows/2 {
			r.Failf("%d rows were scanned, more than 20 a second allows in a case's whole time", job.Rows)
		}

		r.Exec("INSERT INTO items (id, name) VALUES (0, 'not throttled')")
		r.UntilDocument("items", "0", `{"id":0,"name":"not throttled"}`)

		limited.MustStop()
		r.Configure(rig.ItemsIndex)
		r.Start("run")
		finishSnapshot(r)
	})
}
