package kafka

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/watermark"
)

// eventsAt has an event for each of the indexes, of one byte. Their versions are their offsets.
func eventsAt(from int, indexes ...string) *batch {
	b := &batch{end: position{offset: int64(from + len(indexes))}, bytes: len(indexes)}
	for i, index := range indexes {
		b.events = append(b.events, model.Event{Index: index, Version: watermark.Version(from + i)})
	}
	return b
}

func TestEachIndexHasOneWriteUnderWay(t *testing.T) {
	q := newQueue()
	begins := func(offsets ...watermark.Version) *indexWrite {
		t.Helper()
		writes := q.begin()
		if len(writes) != 1 {
			t.Fatalf("%d writes begin, want one of the offsets %d", len(writes), offsets)
		}
		if got := lists.Map(writes[0].events, func(e model.Event) watermark.Version { return e.Version }); !slices.Equal(got, offsets) {
			t.Fatalf("a write of the offsets %d begins, want %d", got, offsets)
		}
		return writes[0]
	}
	finishes := func(w *indexWrite, offset int64, bytes int) {
		t.Helper()
		q.finish(w)
		if end, _ := q.written(); end.offset != offset || q.bytes != bytes {
			t.Fatalf("the position moves to %d with %d bytes left, want %d with %d", end.offset, q.bytes, offset, bytes)
		}
	}
	q.add(eventsAt(0, "rebuilt", "rebuilt"))
	slow := begins(0, 1)
	q.add(eventsAt(2, "rebuilt", "served"))
	finishes(begins(3), 0, 4)
	q.add(eventsAt(4, "served", "rebuilt"))
	finishes(begins(4), 0, 6)
	finishes(slow, 2, 4)
	finishes(begins(2, 5), 6, 0)
}

func TestEventsPassTheUnansweredWriteOfAnotherIndex(t *testing.T) {
	r := newRig(t, 1)
	l := r.lead(10, nil)
	var begun atomic.Bool
	answered := make(chan struct{})
	sink := &recorder{before: func(ctx context.Context, _ func(context.Context) error) error {
		if begun.Swap(true) {
			return nil
		}
		return async.Await(ctx, answered)
	}}
	r.consume(sink)
	l.put("slow")
	r.until("the first write is under way", begun.Load)
	l.put("behind it")
	other := l.events("passing")
	other[0].Index = "other-000001"
	r.must(l.Publish(r.ctx, other))
	r.until("an event is written", func() bool { return len(sink.ids()) > 0 })
	r.want(sink, 0, "passing")
	l.wantUnsettled()

	close(answered)
	l.settle()
	r.want(sink, 0, "passing", "slow", "behind it")
}
