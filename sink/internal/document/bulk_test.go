package document

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/engine"
)

func page() (events []model.Event, items []int) {
	body := []byte(`{"s":"` + strings.Repeat("x", 440) + `"}`)
	for i := range 2000 {
		events = append(events, model.Event{Op: model.Put, Index: "items-000001", ID: strconv.Itoa(1e6 + i), Version: 1 << 58, Body: body})
		items = append(items, i)
	}
	return events, items
}

func TestBuildingABodyDoesNotAllocate(t *testing.T) {
	events, items := page()
	var body []byte
	if n := testing.AllocsPerRun(5, func() { body = appendBulk(body[:0], events[0].Index, events, items) }); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

func BenchmarkBulkBody(b *testing.B) {
	events, items := page()
	var body []byte
	b.ReportAllocs()
	for b.Loop() {
		body = appendBulk(body[:0], events[0].Index, events, items)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(items)), "ns/document")
}

func BenchmarkBulkReply(b *testing.B) {
	events, items := page()
	answer := []byte(`{"items":[` + strings.Join(slices.Repeat([]string{`{"index":{"status":201}}`}, len(items)), ",") + `]}`)
	sent := bulk{Client: New(&engine.Client{}), events: events}
	var reply BulkReply
	b.ReportAllocs()
	for b.Loop() {
		if err := sent.judge(answer, &reply, items); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(items)), "ns/document")
}
