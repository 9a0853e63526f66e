package kafka

import (
	"context"
	"slices"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func (l *leader) remove(ids ...string) {
	events := l.events(ids...)
	for i := range events {
		events[i].Op, events[i].Body = model.Delete, nil
	}
	l.rig.must(l.Publish(l.rig.ctx, events))
}

func TestRedeliveredPutGivesWayToALaterDelete(t *testing.T) {
	const put, remove = model.Put, model.Delete
	for metadata, want := range map[string][]model.Op{
		"":         {remove, put, remove, put}, // a reset
		"1 10 0":   {remove, put, remove, put}, // a commit with no reach
		"1 10 0 4": {remove, put, remove, put}, // a crash before the next commit
		"1 10 0 1": {put, put, remove, put},    // a clean stop
	} {
		t.Run(metadata, func(t *testing.T) {
			r, sink := newRig(t, 1), &recorder{}
			l := r.lead(10, nil)
			l.put("a", "b")
			l.remove("a")
			l.put("a")
			r.forceCommit(1, metadata)
			sink.before = func(context.Context, func(context.Context) error) error {
				if at := r.committed(); at.reach < 5 {
					t.Errorf("the sink writes with the commit %+v", at)
				}
				return nil
			}
			stop := r.consume(sink)
			l.settle()
			stop()
			var got []model.Op
			events, _ := sink.seen()
			for _, e := range events {
				got = append(got, e.Op)
				if cleanStop := metadata == "1 10 0 1"; e.Redelivered == cleanStop && e.ID == "b" {
					t.Errorf("Redelivered is %v", e.Redelivered)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("applied %v, want %v", got, want)
			}
		})
	}
}

func TestRedeliveryWithTooManyDeletesIsAGap(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	l := r.lead(10, nil)
	l.put("early")
	l.remove(numbered(maxDeletesAhead + 1)...)
	r.consume(sink)
	l.settle()
	l.put("new")
	l.settle()
	if _, gaps := sink.seen(); len(gaps) != 1 || slices.Contains(sink.ids(), "early") || !slices.Contains(sink.ids(), "new") {
		t.Errorf("got the gaps %q, want one in place of the early put alone", gaps)
	}
}

func TestRedeliveredEventNamesTheVersionThatOvertookIt(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	l := r.lead(10, nil)
	l.put("a", "b")
	l.put("a")
	l.put("b")
	r.forceCommit(1, "1 10 0 4")
	r.consume(sink)
	l.settle()
	l.put("a")
	l.settle()
	events, _ := sink.seen()
	if len(events) != 5 {
		t.Fatalf("applied %+v", events)
	}
	if events[0].Overtaken != events[2].Version {
		t.Errorf("%+v is overtaken by %+v", events[0], events[2])
	}
	for _, e := range events[2:] {
		if e.Overtaken != 0 {
			t.Errorf("nothing was written after %+v", e)
		}
	}
}
