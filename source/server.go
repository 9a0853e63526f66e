package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/clock"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/poll"
	"github.com/tidemark/tidemark/source/internal/replica"
	"github.com/tidemark/tidemark/source/internal/shard"
	"github.com/tidemark/tidemark/source/internal/tail"
	"github.com/tidemark/tidemark/watermark"
)

// server is one pinned server.
type server struct {
	plan.Setting
	endpoint *endpoint
	replica  *replica.Monitor
	plans    *shard.Cache
	// basis is all that its plans depend on beside their tables. They are not kept if it is "".
	basis string
	// connectedAt is where the binlog ended before any table was loaded, or zero.
	connectedAt watermark.Coordinates
	lastRead    lastRead
}

func (s *server) Retention(ctx context.Context) (time.Duration, error) {
	if s.Polled {
		return 0, nil
	}
	retention, err := binlog.ReadRetention(ctx, s.Server)
	return retention.Period, err
}

func (s *server) openTail(ctx context.Context) (*tail.Tail, error) {
	return tail.Open(ctx, s.Server, s.Catalog, s.endpoint.options.Log)
}

func (s *server) Follow(ctx context.Context, from model.Position, plans []*shard.Plan) (model.Feed, error) {
	s.Catalog.DropUnused()
	followed := shard.On(s.endpoint.name, plans)
	s.plans.KeepOnly(followed.Plans)
	followers := lists.Map(followed.Plans, func(p *plan.Plan) clock.Follower { return p })
	follow := s.tail
	if s.Polled {
		follow = s.poll
	}
	feed, err := follow(ctx, from, followed)
	if err != nil {
		return nil, err
	}
	feed, err = clock.Follow(ctx, feed, s.Server, from.Tick, followers, s.endpoint.options.Log)
	return followed.Feed(feed), err
}

func (s *server) tail(ctx context.Context, from model.Position, followed *shard.Followed) (model.Feed, error) {
	// The clock's part of a position is not the binlog's to keep.
	from.Tick = time.Time{}
	// The generations took in its renames when it became the checkpoint.
	from.Renames = nil
	t, err := s.openTail(ctx)
	if err != nil {
		return nil, err
	}
	t.OnStatement, t.OnExecuted = followed.NoteStatement, s.lastRead.note
	feed, err := t.Follow(ctx, from, s.connectedAt, followed.Plans)
	if err != nil {
		return nil, err
	}
	return binlogFeed{feed}, nil
}

// binlogFeed reads through the dump that is kept for it.
type binlogFeed struct{ *tail.Feed }

func (f binlogFeed) Run(ctx context.Context) error { return f.Feed.Run(conn.AsFeed(ctx)) }

func (s *server) poll(ctx context.Context, from model.Position, followed *shard.Followed) (model.Feed, error) {
	o := s.endpoint.options
	s.endpoint.announced.Do(func() {
		o.Log.Info("polling: hard deletes, moved children and rows whose updated_at stays the same wait for the next reconcile",
			"poll_interval", o.PollInterval, "reconcile_interval", o.ReconcileEvery)
	})
	feed, err := poll.Follow(ctx, s.Setting, s.replica, poll.Pace{Interval: o.PollInterval, Windows: o.Windows, PageSize: o.PageSize}, o.Log, from, followed.Plans)
	if err != nil {
		return nil, err
	}
	return feed, nil
}

func (s *server) History(ctx context.Context, p *shard.Plan, span model.Span, from model.Position, visit func(model.Changes) error) error {
	allStale := func(why string) error { return visit(model.Changes{Stale: []model.Stale{{ReconcileReason: why}}}) }
	if s.Polled {
		return allStale("in poll mode there is no binlog to say what was deleted")
	}
	t, err := s.openTail(ctx)
	if err != nil {
		return err
	}
	followed := shard.On(s.endpoint.name, []*shard.Plan{p})
	if len(followed.Plans) == 0 {
		return nil
	}
	err = t.History(ctx, followed.Plans, span, from, func(changes model.Changes) error { return visit(followed.Regroup(changes)) })
	if gap, found := errors.AsType[tail.GapError](err); found {
		return allStale(string(gap))
	}
	if err != nil || !slices.ContainsFunc(followed.Plans, func(p *plan.Plan) bool { return p.TickInterval() > 0 }) {
		return err
	}
	// Time passed in the span too. A resumed history does this last step again.
	now, err := s.Server.Now(ctx)
	if err != nil {
		return err
	}
	if span.To.After(now) {
		span.To = now
	}
	crossed := model.Changes{Position: from}
	crossed.Stale = lists.Map(followed.Plans, func(own *plan.Plan) model.Stale {
		return model.Stale{Lookups: own.Crossed(cmp.Or(from.Tick, span.From), span.To)}
	})
	return visit(followed.Regroup(crossed))
}

func (s *server) Busy(ctx context.Context) (string, error) {
	limit := s.endpoint.options.MaxThreadsRunning
	if limit == 0 {
		return "", nil
	}
	row, err := s.Server.Row(ctx, "SHOW GLOBAL STATUS LIKE 'Threads_running'")
	if err != nil {
		return "", err
	}
	running, err := strconv.Atoi(row[1])
	if err != nil || running <= limit {
		return "", err
	}
	return fmt.Sprintf("MySQL is busy: %d threads are running, and scan.max_threads_running is %d", running, limit), nil
}
