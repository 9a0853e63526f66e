package kafka

import (
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// eventsAt has versions that are their offsets.
func eventsAt(index string, from, count int) *batch {
	b := &batch{end: position{offset: int64(from + count)}}
	for offset := from; offset < from+count; offset++ {
		b.events = append(b.events, model.Event{Index: index, Version: watermark.Version(offset)})
	}
	return b
}

func TestFewEventsPassTheManyOfAnotherIndex(t *testing.T) {
	const many = 2*model.BriefBulk + 1
	q, now := &queue{lastFew: map[string]time.Time{}}, time.Now()
	q.add(eventsAt("rebuilt", 0, many))
	q.add(eventsAt("served", many, 1))
	q.add(eventsAt("rebuilt", many+1, 1))

	first := q.next(now)
	if len(first) != model.BriefBulk+1 || first[model.BriefBulk].Index != "served" {
		t.Fatalf("the first write has %d events, and ends with %+v", len(first), first[len(first)-1])
	}
	rebuilt := first[:model.BriefBulk]
	for len(rebuilt) < many {
		if end, moved := q.done(); moved {
			t.Fatalf("the position is %d with %d of the first batch's events written", end.offset, len(rebuilt))
		}
		events := q.next(now)
		rebuilt = append(rebuilt, events...)
		if len(events) > model.BriefBulk {
			t.Errorf("%d events are written at once while the served index expects more", len(events))
		}
	}
	if end, _ := q.done(); end.offset != many+2 || q.bytes != 0 {
		t.Errorf("the position is %d, with %d bytes left", end.offset, q.bytes)
	}
	if !slices.IsSortedFunc(rebuilt, func(a, b model.Event) int { return int(a.Version) - int(b.Version) }) || len(rebuilt) != many+1 {
		t.Errorf("the rebuilt index's %d events are not those of the log, in its order", len(rebuilt))
	}

	q.add(eventsAt("rebuilt", many+2, many))
	if events := q.next(now.Add(2 * model.LiveExpected)); len(events) != many {
		t.Errorf("with the served index quiet, %d of %d events are written at once", len(events), many)
	}
}
