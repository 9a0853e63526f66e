package kafka

import (
	"context"
	"sync"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
)

func TestLeaderNoticesThatTheTopicHasGone(t *testing.T) {
	calls := map[string]func(*leader) error{
		"Check":      func(l *leader) error { return l.Check(l.rig.ctx) },
		"Publish":    func(l *leader) error { return l.Publish(l.rig.ctx, l.events("c")) },
		"AwaitSinks": func(l *leader) error { return l.AwaitSinks(l.rig.ctx) },
	}
	for name, call := range calls {
		for _, fate := range []string{"deleted", "recreated"} {
			t.Run(name+"/"+fate, func(t *testing.T) {
				r := newRig(t, 1)
				l := r.lead(10, nil)
				l.put("a", "b")
				r.must(l.Check(r.ctx))
				r.deleteTopic()
				if fate == "recreated" {
					r.createTopic(nil)
				}
				r.wantError(r.admin.retry(r.ctx, name, func() error { return call(l) }), model.ErrEventsLost)
				r.wantError(l.Publish(r.ctx, l.events("d")), model.ErrEventsLost)
				if !r.lead(20, l).lost {
					t.Error("the next leader was not told of the loss")
				}
			})
		}
	}
}

// A try whose answer was lost can leave the new log longer than the old.
func TestLeaderNoticesARecreatedTopicThatIsLonger(t *testing.T) {
	r := newRig(t, 1)
	l := r.lead(10, nil)
	l.put("a")
	batch := l.events(numbered(5)...)
	r.deleteTopic()
	r.createTopic(nil)
	r.inject(&encoder{events: batch})
	r.wantError(l.Publish(r.ctx, batch), model.ErrEventsLost)
}

func TestRunningSinkOutlivesItsTopic(t *testing.T) {
	r, sink := newRig(t, 2), &recorder{}
	old := r.lead(10, nil)
	r.consume(sink)
	old.put(numbered(20)...)
	old.settle()
	r.deleteTopic()
	r.until("the sink has left the group", func() bool { return r.members() == 0 })

	r.options.Partitions = 3
	l := r.lead(20, old)
	l.put("new")
	l.settle()
	if _, gaps := sink.seen(); !l.lost || len(l.State().Ends) != 3 || len(gaps) == 0 {
		t.Errorf("lost %t, ends %v, gaps %q; want the loss known at both ends, and 3 partitions", l.lost, l.State().Ends, gaps)
	}
	if ids := sink.ids(); len(ids) != 21 || ids[20] != "new" {
		t.Errorf("applied %q", ids)
	}
}

// The new log is: mark, a, mark, b, c.
func TestCommitAboutAnEarlierTopicIsNotBelieved(t *testing.T) {
	for name, c := range map[string]struct {
		offset  int64
		applied []string
	}{
		"at an event":    {3, []string{"b", "c"}},
		"at a mark":      {2, []string{"b", "c"}},
		"at the end":     {5, nil},
		"beyond the end": {99, []string{"a", "b", "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, sink := newRig(t, 1), &recorder{}
			first := r.lead(20, nil)
			first.put("a")
			l := r.lead(30, first)
			l.put("b", "c")
			r.forceCommit(c.offset, position{epoch: 10, last: 10<<28 + 8}.metadata())
			l.wantUnsettled()
			if l.LastBacklogs().Sum().Attended {
				t.Error("the backlog is called attended")
			}
			r.consume(sink)
			l.settle()
			r.want(sink, 1, c.applied...)
		})
	}
}

func TestLogCutShortIsNotReplayed(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	old := r.lead(10, nil)
	old.put("deleted in the part that was cut")
	r.forceCommit(5, position{epoch: 10}.metadata())
	r.consume(sink)
	r.until("the sink has read the log again", func() bool { return r.committed().offset == 2 })
	l := r.lead(11, old)
	l.put("new")
	l.settle()
	r.want(sink, 1, "new")
}

// The leader that found the loss may die before it has stored that.
func TestMarksCarryALossToTheSinks(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	old := r.lead(10, nil)
	old.put("lost")
	r.deleteTopic()
	r.lead(20, old).put("a")
	l := r.lead(30, old)
	r.consume(sink)
	l.settle()
	r.want(sink, 1, "a")
}

// hold blocks a sink's first Apply until release is called.
func hold(s *recorder) (holding <-chan struct{}, release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	s.before = func(ctx context.Context, _ func(context.Context) error) error {
		enter()
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return entered, func() { close(released) }
}

func TestTopicRecreatedInMidBatch(t *testing.T) {
	r, sink := newRig(t, 1), &recorder{}
	holding, release := hold(sink)
	old := r.lead(10, nil)
	old.put("a", "b")
	r.consume(sink)
	r.await("the sink is in mid-batch", holding)
	r.deleteTopic()
	l := r.lead(20, old)
	l.put("c", "d") // the same length as the old log
	l.wantUnsettled()
	release()
	l.settle()
	if _, gaps := sink.seen(); !l.lost || len(gaps) == 0 {
		t.Errorf("lost %t, gaps %q; want the loss known at both ends", l.lost, gaps)
	}
}
