package main

import (
	"strings"
	"testing"
	"time"
)

func nowIn(t *testing.T, name string) time.Time {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC).In(zone)
}

func TestReplayRanges(t *testing.T) {
	const now = "2026-12-01T12:00:00Z"
	for _, c := range []struct{ zone, from, to, wantFrom, wantTo string }{
		{"Asia/Shanghai", "2026-06-24T10:00:00Z", "2026-06-24t12:00:00.25+01:00", "2026-06-24T10:00:00Z", "2026-06-24T11:00:00.25Z"},
		{"Asia/Shanghai", "2026-06-24 10:00", " 2026-06-24T10:00:30 ", "2026-06-24T02:00:00Z", "2026-06-24T02:00:30Z"},
		{"Asia/Shanghai", "2026-06-24 9:00 UTC", "2026-06-24 10:00 -0500", "2026-06-24T09:00:00Z", "2026-06-24T15:00:00Z"},
		{"Asia/Shanghai", "2026-06-24", "2026-06-24", "2026-06-23T16:00:00Z", "2026-06-24T15:59:59.999999Z"},
		{"UTC", "2h", "now", "2026-12-01T10:00:00Z", now},
		{"UTC", "1d12h", "90m ago", "2026-11-30T00:00:00Z", "2026-12-01T10:30:00Z"},
		{"UTC", "-2h", "2026-12-01", "2026-12-01T10:00:00Z", now},
		// That day starts at one o'clock there.
		{"America/Santiago", "2026-09-06", "now", "2026-09-06T04:00:00Z", now},
	} {
		span, err := parseSpan(c.from, c.to, nowIn(t, c.zone))
		if from, to := span.From.Format(time.RFC3339Nano), span.To.Format(time.RFC3339Nano); err != nil || from != c.wantFrom || to != c.wantTo {
			t.Errorf("%+v: got %s to %s, %v", c, from, to, err)
		}
	}
}

func TestWrongReplayRanges(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"", "now", "--from is missing"},
		{"1h", "2h", "reversed"},
		{"2027-01-01", "2027-01-02", "in the future"},
		{"01/02/2026", "now", `--from "01/02/2026" is not a time`},
		{"2026-02-30", "now", "is not a time"},
		{"120", "now", "is not a time"},
		{"0", "now", "is not a time"},
		{"6M", "now", "is not a time"},
		{"2h", "", `--to "" is not a time`},
		{"2026-03-29 02:30", "now", "does not exist in Europe/Berlin"},
		{"2026-10-25 02:30", "now", "write 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"},
	} {
		_, err := parseSpan(c.from, c.to, nowIn(t, "Europe/Berlin"))
		if exitStatus(err) != exitUsage || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
