package tail

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/watermark"
)

func TestProgressIsOfferedWithNothingStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := &Feed{reader: &reader{}, ready: make(chan struct{}, 1)}
		for _, step := range []struct {
			what   string
			after  time.Duration
			kind   binlog.Kind
			offset uint64
			ready  bool
		}{
			{"the first event", 0, binlog.Between, 100, true},
			{"an event soon after", time.Millisecond, binlog.Between, 200, false},
			{"a later event", time.Second, binlog.Between, 300, true},
			{"a heartbeat", time.Second, binlog.Between, 300, false},
			{"an unfinished transaction", time.Second, binlog.Begin, 400, true},
		} {
			time.Sleep(step.after)
			event := &binlog.Event{Kind: step.kind, At: watermark.Coordinates{File: "binlog.000001", Offset: step.offset}}
			if _, err := f.handle(t.Context(), event); err != nil {
				t.Fatal(err)
			}
			if ready := len(f.ready) > 0; ready != step.ready {
				t.Fatalf("after %s, ready is %v", step.what, ready)
			} else if ready {
				<-f.ready
			}
		}
	})
}
