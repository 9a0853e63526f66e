package watermark

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const (
	null     = ""
	zeroDate = "0000-00-00 00:00:00"
)

func spell(t time.Time) string { return t.Format(time.DateTime) }

// page answers a cursor as the phases' comments say that MySQL does.
func page(table []Row, c Cursor, limit int) []Row {
	order := func(a, b Row) int {
		if c.Phase == Latest {
			a, b = b, a
		}
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Key, b.Key))
	}
	rows := slices.DeleteFunc(slices.Clone(table), func(row Row) bool {
		outside := !c.From.IsZero() && row.Time < spell(c.From) || !c.To.IsZero() && row.Time >= spell(c.To)
		return outside || (row.Time == null) != (c.Phase == Undated) || c.After != nil && order(row, *c.After) <= 0
	})
	slices.SortFunc(rows, order)
	return rows[:min(limit, len(rows))]
}

// Rows that change during a scan are the tail's. All others must be read, and
// the scan must end however the clock and the writers behave.
func TestScanCoversEveryRowThatStaysStill(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		windows := Windows{Overlap: within(r, 5*time.Second).Truncate(time.Second), Margin: within(r, time.Minute)}
		now, limit := someDay.Add(within(r, time.Second)), 2+r.IntN(5)
		clock := func() Clock {
			if r.IntN(3) == 0 {
				return Clock{Now: now, OldestWriter: now.Add(-within(r, 2*time.Minute))}
			}
			return Clock{Now: now}
		}
		table, covered := make([]Row, 60), map[string]bool{}
		for i := range table {
			near := now.Add(10*time.Second - within(r, 80*time.Second))
			times := []string{null, zeroDate, spell(now.AddDate(10, 0, 0)), spell(now.Add(-windows.Margin)), spell(near), spell(near), spell(near)}
			table[i] = Row{Time: times[r.IntN(len(times))], Key: fmt.Sprint(i)}
		}
		cursor := windows.Start(clock())
		for pages := 0; cursor.Phase != Finished; pages++ {
			if pages > 1000 {
				t.Errorf("the scan does not end: %+v", cursor)
				return
			}
			rows := page(table, cursor, limit)
			for _, row := range rows {
				covered[row.Key], cursor.After = true, &row
			}
			now = now.Add(within(r, 3*time.Second))
			if r.IntN(50) == 0 {
				now = now.Add(-20 * time.Second)
			}
			hot := &table[r.IntN(10)]
			hot.Time, covered[hot.Key] = spell(now), true
			if len(rows) < limit {
				cursor = windows.Next(cursor, clock())
			}
		}
		for _, row := range table {
			if !covered[row.Key] {
				t.Errorf("%+v was never read, with %+v", row, windows)
			}
		}
	})
}

func TestSafeWatermarkIsAWholeSecondBeforeEveryWriter(t *testing.T) {
	forSeeds(t, func(r *rand.Rand) {
		now, margin := someDay.Add(within(r, time.Second)), within(r, time.Minute)
		clock, limit := Clock{Now: now}, now.Add(-margin)
		if r.IntN(2) == 0 {
			clock.OldestWriter = now.Add(-within(r, time.Minute))
			if clock.OldestWriter.Before(limit) {
				limit = clock.OldestWriter
			}
		}
		if safe := clock.safeWatermark(margin); safe.After(limit) || limit.Sub(safe) >= time.Second || safe.Nanosecond() != 0 {
			t.Errorf("%+v with margin %v is safe until %v", clock, margin, safe)
		}
	})
}

func TestScanByKeyHasOnePhase(t *testing.T) {
	if next := (Windows{}).Next(Cursor{Phase: ByKey}, Clock{Now: someDay}); next.Phase != Finished {
		t.Errorf("after the keys comes %+v", next)
	}
}
