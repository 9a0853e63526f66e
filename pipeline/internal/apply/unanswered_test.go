package apply

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/inbox"
)

// slowCluster takes a fixed time over each write.
type slowCluster struct {
	model.Cluster
	takes time.Duration
}

func (c slowCluster) Write(ctx context.Context, _ []model.Event) ([]model.Rejection, error) {
	return nil, async.Sleep(ctx, c.takes)
}

// skippingLeader is a store whose leader skips the index as soon as it is reported.
type skippingLeader struct {
	model.Store
	skipped atomic.Bool
}

func (l *skippingLeader) Inbox() model.Record[model.Inbox] { return skippingInbox{l} }

type skippingInbox struct{ leader *skippingLeader }

func (skippingInbox) Load(context.Context) (model.Inbox, model.Stamp, error) {
	return model.Inbox{}, model.Stamp{Term: 1}, nil
}

func (in skippingInbox) Save(context.Context, model.Inbox, model.Stamp) error {
	in.leader.skipped.Store(true)
	return nil
}

func TestSlowIndexIsSkippedOnlyUntilItHasAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const takes = 20 * time.Second
		leader, log := &skippingLeader{}, slog.New(slog.DiscardHandler)
		sink := &Sink{
			config: Config{Cluster: slowCluster{takes: takes}, Inbox: inbox.New(leader, log), Log: log}, takeover: &takeover{}, shared: true,
			filter: func(context.Context, []model.Event) (filter, error) {
				return filter{writable: map[string]bool{"slow": !leader.skipped.Load(), "other": true}}, nil
			},
		}
		write := func() (*batch, error) {
			b := &batch{pending: []model.Event{{Op: model.Put, Index: "slow", ID: "1"}}, late: lateWrites{}}
			_, err := sink.write(t.Context(), b, func(context.Context) error { return nil })
			return b, err
		}

		began := time.Now()
		if b, err := write(); !errors.Is(err, errLeftUnanswered) || len(b.late) != 1 || time.Since(began) > 4*time.Second {
			t.Fatalf("after %v: %v and %d late writes, want the request left, and its put watched", time.Since(began), err, len(b.late))
		}
		leader.skipped.Store(false)
		time.Sleep(takes)
		if !leader.skipped.Swap(false) {
			t.Error("the request was not reported again while it ran")
		}
		if _, err := write(); err != nil || leader.skipped.Load() {
			t.Errorf("an index that is known to answer in %v was not waited for: %v", takes, err)
		}
	})
}
