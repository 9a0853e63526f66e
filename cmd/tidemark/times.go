package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/config"
)

// parseSpan reads a range of time. Times that name no zone are in now's.
func parseSpan(from, to string, now time.Time) (span model.Span, err error) {
	if from == "" {
		return span, misuse("--from is missing; give the start of the range, such as --from 2h")
	}
	if span.From, err = parseTime(from, now, false); err != nil {
		return span, misuse("--from %q %v", from, err)
	}
	if span.To, err = parseTime(to, now, true); err != nil {
		return span, misuse("--to %q %v", to, err)
	}
	shown := func(t time.Time) string { return t.In(now.Location()).Format(time.RFC3339) }
	if span.From.After(now) {
		return span, misuse("--from is %s, which is in the future; it is now %s", shown(span.From), shown(now))
	}
	if span.From.After(span.To) {
		return span, misuse("the range is reversed: --from (%s) is after --to (%s)", shown(span.From), shown(span.To))
	}
	// Nothing has changed in the future yet.
	if span.To.After(now) {
		span.To = now
	}
	return model.Span{From: span.From.UTC(), To: span.To.UTC()}, nil
}

var timeVariants = strings.NewReplacer(" UTC", "Z", "T", " ", "t", " ", "z", "Z", " +", "+", " -", "-")

func parseTime(text string, now time.Time, endOfDay bool) (time.Time, error) {
	text = strings.TrimSpace(text)
	if text == "now" {
		return now, nil
	}
	if age, ok := config.ParseDuration(strings.TrimSuffix(text, " ago")); ok && text != "0" {
		return now.Add(-age.Abs()), nil
	}
	if date, err := time.Parse(time.DateOnly, text); err == nil {
		if endOfDay {
			return startOfDay(date.AddDate(0, 0, 1), now.Location()).Add(-time.Microsecond), nil
		}
		return startOfDay(date, now.Location()), nil
	}
	text = timeVariants.Replace(text)
	for _, layout := range []string{"2006-01-02 15:04:05", "2006-01-02 15:04"} {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+offset, text); err == nil {
				return t, nil
			}
		}
		if wall, err := time.Parse(layout, text); err == nil {
			return inZone(wall, now.Location())
		}
	}
	return time.Time{}, errors.New(`is not a time; write it like 2026-06-24T10:00:00Z, "2026-06-24 10:00", 2026-06-24, or 2h for two hours ago`)
}

// instants returns the moments at which the zone's clocks show wall, earliest
// first: none when they skip it, and two when they are put back over it.
func instants(wall time.Time, zone *time.Location) (found []time.Time) {
	for _, near := range []time.Time{wall.AddDate(0, 0, -1), wall.AddDate(0, 0, 1)} {
		_, offset := near.In(zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := t.Zone(); actual == offset && (len(found) == 0 || !found[0].Equal(t)) {
			found = append(found, t)
		}
	}
	return found
}

func inZone(wall time.Time, zone *time.Location) (time.Time, error) {
	switch found := instants(wall, zone); len(found) {
	case 0:
		return time.Time{}, fmt.Errorf("does not exist in %s, where the clocks skipped it; give an offset", zone)
	case 1:
		return found[0], nil
	default:
		return time.Time{}, fmt.Errorf("happens twice in %s; write %s or %s", zone, found[0].Format(time.RFC3339), found[1].Format(time.RFC3339))
	}
}

// startOfDay allows for the zones that change their clocks at midnight.
func startOfDay(date time.Time, zone *time.Location) time.Time {
	for wall := date; ; wall = wall.Add(30 * time.Minute) {
		if found := instants(wall, zone); len(found) > 0 {
			return found[0]
		}
	}
}
