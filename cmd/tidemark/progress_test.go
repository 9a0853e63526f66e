package main

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

func snapshotAt(rows int64) model.JobStatus {
	return model.JobStatus{ID: "7", Kind: model.JobSnapshot, Index: "items", State: model.JobRunning, Rows: rows, Total: 1_000_000}
}

func second(n int) time.Time { return time.Unix(int64(1000+n), 0) }

func TestProgressLine(t *testing.T) {
	waiting, paused, unknown := snapshotAt(2_000_000), snapshotAt(0), snapshotAt(5)
	waiting.Waiting, paused.State, unknown.Total = "MySQL is busy", model.JobPaused, 0
	for want, got := range map[string]string{
		"snapshot items  [=====>              ] 25%  250,000 rows  10,000 rows/s  1m15s left": progressLine(snapshotAt(250_000), 10_000, true),
		"snapshot items  99%  2,000,000 rows  1 row/s  waiting: MySQL is busy":                progressLine(waiting, 0.2, false),
		"snapshot items  0%  0 rows  paused until `tidemark jobs resume 7`":                   progressLine(paused, 0, false),
		"snapshot items  5 rows  5 rows/s":                                                    progressLine(unknown, 5, true),
	} {
		if got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestAComparisonHasATimeLeftForEachPass(t *testing.T) {
	job := model.Job{Kind: model.JobReconcile, Alias: "items", State: model.JobRunning, Total: 9500}
	job.Rows = 7000
	shows := func(want string) {
		t.Helper()
		if got := progressLine(job.Status(), 500, false); got != "reconcile items  "+want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
	shows("73%  7,000 rows  500 rows/s  5s left  then a search for orphans")
	job.Rows, job.Cursor.Phase = 8000, watermark.Finished
	shows("99%  8,000 rows  500 rows/s")
	job.Listed, job.ToList = 2000, 8000
	shows("25%  8,000 rows compared; looking for orphans in 2,000 of ~8,000 documents  500 rows/s  12s left")
}

func TestRateFollowsRecentProgress(t *testing.T) {
	var m meter
	rows, now := int64(500_000), 0 // a resumed job's earlier rows are not speed
	for _, stretch := range []struct{ seconds, rowsEach int }{{5, 100}, {60, 1000}, {20, 0}} {
		for range stretch.seconds {
			now, rows = now+1, rows+int64(stretch.rowsEach)
			m.Record(second(now), rows)
		}
		if got := m.Rate(); got != float64(stretch.rowsEach) {
			t.Errorf("after %+v the rate is %v", stretch, got)
		}
	}
	for waited := range 5 {
		m.Record(second(now+1+waited), 0)
	}
	m.Record(second(now+6), 30)
	if got := m.Rate(); got != 30 {
		t.Errorf("after starting over the rate is %v, want 30", got)
	}
}

func TestProgressIsLoggedLessAndLessOften(t *testing.T) {
	var out strings.Builder
	p := &progress{console: newConsole(&out), log: slog.New(slog.NewTextHandler(&out, nil)), meters: map[string]*meter{}}
	done := snapshotAt(9)
	done.ID, done.State = "6", model.JobDone
	for n := range 61 {
		p.show(second(n), done, snapshotAt(int64(n*100)))
	}
	p.clear()
	// At 2, 6, 14, 30 and 60 seconds.
	const last = "kind=snapshot index=items rows=6000 rows_per_second=100 total=1000000 left=2h45m40s job=7\n"
	if log := out.String(); strings.Count(log, "\n") != 5 || !strings.HasSuffix(log, last) || strings.ContainsAny(log, "\r\x1b") {
		t.Errorf("got %q", log)
	}
}

func TestLogLinesGoAboveTheBar(t *testing.T) {
	var out strings.Builder
	c := &console{out: &out, columns: func() int { return 18 }}
	p := &progress{console: c, bar: true, meters: map[string]*meter{}}
	job := snapshotAt(1)
	job.Index = "商品商品商品"
	p.show(second(0), job)
	if _, err := c.Write([]byte("warning\n")); err != nil {
		t.Fatal(err)
	}
	job.State = model.JobDone
	p.show(second(1), job)
	const bar = "snapshot 商品商品"
	if want := "\r" + bar + eraseToEnd + "\r" + eraseToEnd + "warning\n" + bar + "\r" + eraseToEnd; out.String() != want {
		t.Errorf("\n got %q\nwant %q", out.String(), want)
	}
}
