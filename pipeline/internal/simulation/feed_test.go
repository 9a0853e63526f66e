package simulation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
)

func (s *source) Follow(ctx context.Context, from model.Position, plans []model.Plan, delegated map[string]model.Feed) (followed model.Feed, err error) {
	err = s.query(ctx, "Follow", func() error {
		for i, p := range plans {
			p.(*plan).place = i
		}
		if len(s.up)+len(s.down) == 1 {
			followed = s.newFeed(s.up[0], from, plans)
			return nil
		}
		all := &mergedFeed{feeds: map[string]model.Feed{}, from: from, fences: map[string]func(context.Context) error{}, ready: make(chan struct{}, 1)}
		for _, server := range s.up {
			all.feeds[server] = cmp.Or[model.Feed](delegated[server], s.newFeed(server, from.On(server), plans))
		}
		followed = all
		return nil
	})
	return followed, err
}

func (s *source) newFeed(server string, from model.Position, plans []model.Plan) *feed {
	f := &feed{source: s, server: server, plans: plans, ready: make(chan struct{}, 1), read: int(from.Offset)}
	if from.Server != identityOf(server) {
		f.read = s.table.visible
	}
	if from.Server == model.SeveralServers {
		f.note(commit{stale: model.Stale{ReconcileReason: "the pipeline has run without the server"}})
	}
	f.taken = f.read
	return f
}

func (s *source) History(ctx context.Context, of model.Plan, span model.Span, from model.Position, visit func(model.Changes) error) error {
	p := of.(*plan)
	p.passOver(s.down)
	var log []commit
	if err := s.query(ctx, "History", func() error { log = s.table.log[:s.table.visible]; return nil }); err != nil {
		return err
	}
	for _, server := range s.up {
		start := from
		if s.table.several() {
			start = from.On(server)
		}
		for i := int(start.Offset); i < len(log); i++ {
			if log[i].at.Before(span.From) || log[i].at.After(span.To) {
				continue
			}
			changes := model.Changes{Stale: make([]model.Stale, 1), Position: position(server, i+1)}
			s.locked(func() { p.note(&changes.Stale[0], server, s.table.logged(i)) })
			if s.table.several() {
				from = with(from, server, changes.Position)
				changes.Position = from
			}
			if err := visit(changes); err != nil {
				return err
			}
		}
	}
	return nil
}

// with returns the position of several servers, with that of one replaced.
func with(all model.Position, server string, own model.Position) model.Position {
	servers := map[string]model.Position{}
	maps.Copy(servers, all.Servers)
	servers[server] = own
	return model.Position{Server: model.SeveralServers, Servers: servers}
}

// logged returns what the log still says of the commit at an offset.
func (t *table) logged(offset int) commit {
	if offset < t.purged {
		return commit{stale: model.Stale{ReconcileReason: "the binlog was purged"}}
	}
	return t.log[offset]
}

// note adds what a commit makes stale on one server.
func (p *plan) note(s *model.Stale, server string, c commit) {
	own := model.Stale{IDs: slices.Clone(c.stale.IDs), KeySearch: c.stale.KeySearch, ReconcileReason: c.stale.ReconcileReason}
	if p.scanning {
		own.IDs = append(own.IDs, c.touched...)
	}
	own.IDs = slices.DeleteFunc(own.IDs, func(id string) bool { return p.table.serverOf(id) != server })
	origin := model.Origin{Table: "items", Sparing: model.SpareRecent}
	if c.joined {
		origin = model.Origin{Table: "parts", Sparing: model.SpareAny}
	}
	own.Origins = slices.Repeat([]model.Origin{origin}, len(own.IDs))
	for _, lookup := range c.stale.Lookups {
		lookup.Shard = p.shardOn(server).Name()
		own.Lookups = append(own.Lookups, lookup)
	}
	if own.ReconcileReason != "" && server != "" {
		own.ReconcileShards = []model.Shard{{Server: server}}
	}
	s.Add(&own)
}

// feed reads one server's part of the log.
type feed struct {
	*source
	server      string
	plans       []model.Plan
	ready       chan struct{}
	read, taken int
	stale       []model.Stale
}

func (f *feed) Ready() <-chan struct{} { return f.ready }

func (f *feed) Run(ctx context.Context) error {
	for {
		if err := f.until(ctx, func() bool { return f.read < len(f.table.log) }); err != nil {
			return err
		}
		if err := f.query(ctx, "Dump", f.collect); err != nil && !errors.Is(err, errNetwork) {
			return err
		} else if err != nil {
			time.Sleep(100 * time.Millisecond)
		}
	}
}

func (f *feed) collect() error {
	for limit := f.read + 8; f.read < min(limit, len(f.table.log)); f.read++ {
		f.note(f.table.logged(f.read))
	}
	f.broadcast()
	return nil
}

func (f *feed) note(c commit) {
	if f.stale == nil {
		f.stale = make([]model.Stale, len(f.plans))
	}
	for i, p := range f.plans {
		p.(*plan).note(&f.stale[i], f.server, c)
	}
	async.Notify(f.ready)
}

func (f *feed) Take() model.Changes {
	f.mu.Lock()
	defer f.mu.Unlock()
	changes := model.Changes{Stale: f.stale, Position: position(f.server, f.read)}
	if last := f.read; last > f.taken {
		changes.Committed = f.table.log[f.taken].at
		var locked time.Duration // the probed row, by someone's long transaction
		if f.chance(f.flakiness) {
			locked = 2 * time.Second
		}
		changes.Fence = func(ctx context.Context) error {
			if err := errors.Join(sleep(ctx, locked), f.until(ctx, func() bool { return f.table.visible >= last })); err != nil {
				return err
			}
			return f.query(ctx, "Fence", nothing)
		}
	}
	f.table.takes++
	f.stale, f.taken = nil, f.read
	return changes
}

func (f *feed) CatchUp(ctx context.Context, _ bool) error {
	var goal int
	f.locked(func() { goal = f.table.visible })
	if err := f.query(ctx, "CatchUp", nothing); err != nil {
		return err
	}
	return f.until(ctx, func() bool { return f.read >= goal })
}

func (f *feed) Settle(ctx context.Context) error {
	var goal int
	f.locked(func() { goal = len(f.table.log) })
	if err := f.query(ctx, "Settle", nothing); err != nil {
		return err
	}
	return f.until(ctx, func() bool { return f.table.visible >= goal })
}

// mergedFeed is the feeds of the servers that are up. The others stay at their part of from.
type mergedFeed struct {
	feeds map[string]model.Feed
	from  model.Position
	// fences has each server's newest.
	fences map[string]func(context.Context) error
	ready  chan struct{}
}

func (m *mergedFeed) each(ctx context.Context, work func(context.Context, model.Feed) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for _, f := range m.feeds {
		tasks.Go(func() error { return work(ctx, f) })
	}
	return tasks.Wait()
}

func (m *mergedFeed) Run(ctx context.Context) error {
	return m.each(ctx, func(ctx context.Context, f model.Feed) error {
		go func() {
			for async.Await(ctx, f.Ready()) == nil {
				async.Notify(m.ready)
			}
		}()
		return f.Run(ctx)
	})
}

func (m *mergedFeed) Ready() <-chan struct{} { return m.ready }

func (m *mergedFeed) Take() model.Changes {
	all, fenced := model.Changes{Position: m.from}, false
	for server, f := range m.feeds {
		own := f.Take()
		all.Position = with(all.Position, server, own.Position)
		if own.Fence != nil {
			m.fences[server], all.Committed, fenced = own.Fence, own.Committed, true
		}
		for i := range own.Stale {
			if i == len(all.Stale) {
				all.Stale = append(all.Stale, model.Stale{})
			}
			all.Stale[i].Add(&own.Stale[i])
		}
	}
	if fences := maps.Clone(m.fences); fenced {
		all.Fence = func(ctx context.Context) (err error) {
			for _, fence := range fences {
				err = errors.Join(err, fence(ctx))
			}
			return err
		}
	}
	return all
}

func (m *mergedFeed) CatchUp(ctx context.Context, hurried bool) error {
	return m.each(ctx, func(ctx context.Context, f model.Feed) error { return f.CatchUp(ctx, hurried) })
}

func (m *mergedFeed) Settle(ctx context.Context) error {
	return m.each(ctx, func(ctx context.Context, f model.Feed) error { return f.Settle(ctx) })
}
