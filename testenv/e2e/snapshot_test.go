package e2e

import (
	"bytes"
	"fmt"
	"regexp"
	"testing"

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

func (r *rig) prepareSnapshot() {
	r.Helper()
	r.createItems(snapshotRows)
	r.configuref(itemsIndex+shortLease+"scan: {page_size: %d}", pageSize)
}

// interruptSnapshot starts a snapshot whose scan meets action halfway, and returns
// once most of the way there is confirmed and saved.
func (r *rig) interruptSnapshot(action mysqlproxy.Action) (d *daemon, saved product.Job, release func()) {
	r.Helper()
	r.prepareSnapshot()
	halfway := r.trapQuery(mysqlproxy.Rule{Action: action, Match: scanQuery, Skip: pagesBefore})
	d = r.start("run")
	r.must(halfway.Await(r.ctx, 1))
	// Not all: a few of the scan's queries may be something other than pages.
	saved = r.untilSnapshot(func(job product.Job) bool { return job.Rows >= pagesBefore*pageSize*3/4 })
	r.until(func() error {
		if written := len(r.writes("items")); written < saved.Rows {
			return fmt.Errorf("%d rows are confirmed, but %d written", saved.Rows, written)
		}
		return nil
	})
	return d, saved, halfway.Release
}

func (r *rig) finishSnapshot() {
	r.Helper()
	r.wait()
	r.equal("items", itemsOracle)
	if job := r.snapshot(); job.State != "done" {
		r.failf("after wait the snapshot is %s, want done", job.State)
	}
}

func TestSnapshotResumesAfterKill(t *testing.T) {
	inModes(t, []string{"plain", "kafka", "gtid"}, func(r *rig) {
		first, saved, release := r.interruptSnapshot(mysqlproxy.Hold)
		first.kill()
		release()
		r.start("run")
		r.finishSnapshot()

		// Kafka may deliver an event twice, but only reading a row again gives it a new version.
		readAgain := 0
		for _, history := range r.writes("items") {
			if history[0].Version != history[len(history)-1].Version {
				readAgain++
			}
		}
		if unconfirmed := pagesBefore*pageSize - saved.Rows; readAgain > unconfirmed {
			r.failf("%d rows were read again, though at most %d were unconfirmed", readAgain, unconfirmed)
		}
	})
}

func TestSnapshotResumesAfterSIGTERM(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		first, _, release := r.interruptSnapshot(mysqlproxy.Hold)
		first.stop()
		if job := r.snapshot(); job.State == "done" {
			r.failf("half a snapshot is saved as done")
		}
		release()
		r.start("run")
		r.finishSnapshot()
		r.writtenOnce("items", snapshotRows)
	})
}

func TestFailedPageKeepsTheCursor(t *testing.T) {
	t.Parallel()
	for _, action := range []mysqlproxy.Action{mysqlproxy.Fail, mysqlproxy.CutReply} {
		t.Run(string(action), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, setup{})
			first, _, release := r.interruptSnapshot(action)
			// Each stop saves, so the second run starts from the failing page and does nothing but fail.
			first.stop()
			before := r.snapshot()
			if written := len(r.writes("items")); before.State == "done" || before.Rows > written {
				r.failf("the snapshot is %s at %d rows, with %d written", before.State, before.Rows, written)
			}
			release()
			again := r.trapQuery(mysqlproxy.Rule{Action: action, Match: scanQuery})
			second := r.start("run")
			r.must(again.Await(r.ctx, 3))
			second.stop()
			after := r.snapshot()
			if len(before.Cursor) == 0 || !bytes.Equal(after.Cursor, before.Cursor) || after.Rows != before.Rows {
				r.failf("failed pages moved the cursor from %s (%d rows) to %s (%d rows)", before.Cursor, before.Rows, after.Cursor, after.Rows)
			}

			again.Release()
			r.start("run")
			r.finishSnapshot()
			r.writtenOnce("items", snapshotRows)
		})
	}
}

// Later pages are accepted while one document of an early page is not, so a cursor
// that follows the newest acknowledgement rather than the oldest gap loses it.
func TestCursorStaysBeforeARejectedDocument(t *testing.T) {
	const rejected = 10*pageSize + 3
	inModes(t, []string{"plain"}, func(r *rig) {
		r.prepareSnapshot()
		busy := r.trapBulk(searchproxy.Rule{Action: searchproxy.FailItems, Status: 429, ID: fmt.Sprint(rejected)})
		first := r.start("run")
		r.must(busy.Await(r.ctx, 5))
		r.untilSnapshot(func(job product.Job) bool { return job.Rows > 0 })
		first.kill()
		if job := r.snapshot(); job.Rows >= rejected {
			r.failf("%d rows are confirmed, though row %d was never accepted", job.Rows, rejected)
		}
		busy.Release()
		r.start("run")
		r.finishSnapshot()
	})
}

func TestScanReadsPagesOfTheConfiguredSize(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(snapshotRows)
		r.configuref(itemsIndex+"scan: {page_size: %d, order: updated_at}", pageSize)
		r.tidemark("run", "--once")
		r.equal("items", itemsOracle)
		page := regexp.MustCompile(fmt.Sprintf(`(?is)%s.*ORDER BY.*updated_at.*\bid\b.*LIMIT %d\b`, scanQuery, pageSize))
		if pages := len(r.mysqlProxy.Queries(page)); pages < snapshotRows/pageSize {
			r.failf("%d queries match %s, want at least %d; the scan sent %q", pages, page, snapshotRows/pageSize, r.mysqlProxy.Queries(scanQuery))
		}
	})
}

func TestLoadReadsRangesAndResumesEach(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createItems(snapshotRows)
		r.configuref(itemsIndex+"lanes: 16\nscan: {page_size: %d}", pageSize)
		halfway := r.trapQuery(mysqlproxy.Rule{Action: mysqlproxy.Hold, Match: scanQuery, Skip: pagesBefore})
		first := r.start("run")
		r.must(halfway.Await(r.ctx, 1))
		r.untilSnapshot(func(job product.Job) bool { return job.Rows >= pagesBefore*pageSize*3/4 })
		first.stop()
		halfway.Release()
		r.tidemark("run", "--once")
		r.equal("items", itemsOracle)
		r.writtenOnce("items", snapshotRows)

		for _, start := range []int{250, 499, 748} {
			if sent := r.mysqlProxy.Queries(regexp.MustCompile(fmt.Sprintf("%s.*`id` > %d AND", scanQuery, start))); len(sent) == 0 {
				r.failf("no scan starts after %d; the scans were %q", start, r.mysqlProxy.Queries(scanQuery))
			}
		}
		// A range whose last page has one row reads it by key.
		if byKey := r.mysqlProxy.Queries(regexp.MustCompile(readQuery.String() + `.* IN \(\d+,`)); len(byKey) > 0 {
			r.failf("rows were read by key: %q", byKey)
		}
	})
}

// At the limit this snapshot would take longer than the case may, so however slow
// the machine, it must be seen under way three times. Unlimited, it is one save's work.
func TestScanObeysMaxRowsPerSecond(t *testing.T) {
	const rows = 8000
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(rows)
		r.configure(itemsIndex + "scan: {page_size: 20, max_rows_per_second: 20}")
		limited := r.start("run")
		var job product.Job
		for range 3 {
			seen := job.Rows
			job = r.untilSnapshot(func(job product.Job) bool { return job.Rows > seen || job.State == "done" })
		}
		if job.Rows > rows/2 {
			r.failf("%d rows were scanned, more than 20 a second allows in a case's whole time", job.Rows)
		}

		r.exec("INSERT INTO items (id, name) VALUES (0, 'not throttled')")
		r.untilDocument("items", "0", `{"id":0,"name":"not throttled"}`)

		limited.stop()
		r.configure(itemsIndex)
		r.start("run")
		r.finishSnapshot()
	})
}
