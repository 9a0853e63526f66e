package kafka

import (
	"bytes"
	"crypto/rand"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/model"
)

func TestEachKeyKeepsItsOrder(t *testing.T) {
	r, sink := newRig(t, 3), &recorder{}
	r.consume(sink) // before there is a topic
	l := r.lead(10, nil)
	if len(l.State().Ends) != 3 || l.lost {
		t.Fatalf("a new topic: %+v, lost %t", l.State(), l.lost)
	}
	l.settle() // a group that has no commit yet would skip the puts that a delete follows
	const lanes = 4
	var sent [lanes][]model.Event
	var group errgroup.Group
	for lane := range lanes {
		ids := slices.DeleteFunc(numbered(200), func(id string) bool { return model.Slot(id, lanes) != lane })
		group.Go(func() error {
			for round := range 30 {
				events := l.events(ids...)
				events[round].Op, events[round].Body = model.Delete, nil
				sent[lane] = append(sent[lane], events...)
				if err := l.Publish(r.ctx, events); err != nil {
					return err
				}
			}
			return nil
		})
	}
	r.must(group.Wait())
	l.settle()

	got, gaps := sink.seen()
	want := slices.Concat(sent[:]...)
	for _, events := range [][]model.Event{got, want} {
		slices.SortStableFunc(events, func(a, b model.Event) int { return strings.Compare(a.ID, b.ID) })
	}
	for i := range got {
		got[i].Redelivered = false // that depends on when the sink joined
	}
	if !reflect.DeepEqual(got, want) || len(gaps) > 0 {
		t.Errorf("the %d events applied differ from the %d published; gaps: %q", len(got), len(want), gaps)
	}
	ends := []int64{1, 1, 1}
	for _, e := range want {
		ends[model.Slot(e.ID, 3)]++
	}
	if !slices.Equal(l.State().Ends, ends) {
		t.Errorf("the partitions end at %v, want %v", l.State().Ends, ends)
	}
}

func TestBacklogFollowsTheSinks(t *testing.T) {
	r, sink := newRig(t, 2), &recorder{}
	l := r.lead(10, nil)
	l.put(numbered(10)...)
	r.committed() // the coordinator is ready
	if got, err := l.Backlog(r.ctx); err != nil || got != (model.Backlog{Events: 12}) {
		t.Fatalf("with no sink: %+v, %v", got, err)
	}
	l.wantUnsettled()

	stop := r.consume(sink)
	l.settle()
	stop()
	if got := l.LastBacklogs().Sum(); got != (model.Backlog{Applied: 12, Attended: true}) {
		t.Errorf("caught up: %+v", got)
	}
	if got, err := r.lead(20, l).Backlog(r.ctx); err != nil || got != (model.Backlog{Events: 2, Applied: 12}) {
		t.Errorf("a new leader with no sink: %+v, %v", got, err)
	}
}

func TestDeposedLeadersEventsAreDropped(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	old := r.lead(10, nil)
	old.put("before")
	l := r.lead(20, old)
	old.put("late")
	l.put("new")
	stop := r.consume(sink)
	l.settle()
	stop()

	// The next sink never reads the mark: it has the epoch from the commit.
	old.put("later")
	r.lead(15, nil).put("slow to start")
	l.put("newer")
	r.consume(sink)
	l.settle()
	r.want(sink, 0, "before", "new", "newer")
	r.wantError(old.AwaitSinks(r.ctx), model.ErrEventsLost)
}

func noise(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func TestOversizedRecordsBecomeFailures(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	r.createTopic(map[string]string{"max.message.bytes": "20000"})
	l := r.lead(10, nil)
	events := l.events(numbered(20)...)
	for i := range events {
		events[i].Body = noise(5000)
	}
	events[3].Body = noise(30_000)
	events[5].Body = bytes.Repeat([]byte("a"), 100_000) // fits once compressed
	events[7].Op, events[7].Body = model.Fail, append([]byte("the reason"), noise(30_000)...)
	events[9].Body = make([]byte, maxRecordBytes+1)
	r.must(l.Publish(r.ctx, events))
	r.consume(sink)
	l.settle()

	r.want(sink, 0, numbered(20)...)
	got, _ := sink.seen()
	reasons := map[int]string{3: "max.message.bytes", 7: "the reason", 9: "too large for Kafka"}
	for i, e := range got {
		e.Redelivered = false // a group with no commit rules no earlier sink out
		reason, fails := reasons[i]
		if fails && (e.Op != model.Fail || e.Version != events[i].Version || !strings.Contains(string(e.Body), reason)) {
			t.Errorf("event %d is %s %.200q, want a failure about %q", i, e.Op, e.Body, reason)
		}
		if !fails && !reflect.DeepEqual(e, events[i]) {
			t.Errorf("event %d was changed", i)
		}
	}
}

func TestAddedPartitionsWaitForTheSinks(t *testing.T) {
	r, sink := newRig(t, 2), &recorder{}
	first := r.lead(10, nil)
	first.put(numbered(50)...)
	r.growTopic(5)

	// Neither the stored count nor the lack of one allows a change with events in flight.
	second := r.lead(20, first)
	second.put(numbered(50)...)
	third := r.lead(30, nil)
	third.put(numbered(50)...)
	if a, b := len(second.State().Ends), len(third.State().Ends); a != 2 || b != 2 || second.lost {
		t.Fatalf("%d and %d partitions are in use, want 2; lost %t", a, b, second.lost)
	}
	r.must(third.Check(r.ctx))
	r.must(third.Check(r.ctx))

	r.consume(sink)
	third.settle()
	r.wantError(third.Check(r.ctx), model.ErrReplan)
	fourth := r.lead(40, third)
	fourth.put(numbered(50)...)
	fourth.settle()
	r.must(fourth.Check(r.ctx))
	if ends := fourth.State().Ends; len(ends) != 5 || slices.Min(ends) < 2 {
		t.Fatalf("the partitions end at %v, want events in all 5", ends)
	}

	// The sink learns of further partitions as it runs. The stored state is behind.
	r.growTopic(6)
	fifth := r.lead(50, third)
	fifth.put(numbered(50)...)
	fifth.settle()
	if ends := fifth.State().Ends; len(ends) != 6 || fifth.lost {
		t.Fatalf("the partitions end at %v, want 6 of them; lost %t", ends, fifth.lost)
	}
	r.wantRising(sink, 50, 5)
}

// wantRising requires so many versions of each id, in order, and no gap. Repeats are allowed.
func (r *rig) wantRising(s *recorder, ids, versions int) {
	r.Helper()
	events, gaps := s.seen()
	for _, id := range numbered(ids) {
		var firsts []uint64
		for _, e := range events {
			if e.ID == id && !slices.Contains(firsts, uint64(e.Version)) {
				firsts = append(firsts, uint64(e.Version))
			}
		}
		if len(firsts) != versions || !slices.IsSorted(firsts) || len(gaps) > 0 {
			r.Fatalf("id %s had versions %v, want %d rising; gaps: %q", id, firsts, versions, gaps)
		}
	}
}
