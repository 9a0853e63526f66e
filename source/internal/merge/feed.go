// Package merge makes one feed of the feeds of several servers. Each keeps its own position and fence.
package merge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
)

// Feed implements model.Feed.
type Feed struct {
	members []*member
	// kept are the positions of the servers that have no feed just now.
	kept  map[string]model.Position
	ready chan struct{}
}

type member struct {
	model.Feed
	name string
	// unpassed is the newest fence that is not known to have passed, or nil.
	unpassed atomic.Pointer[fence]
}

type fence func(context.Context) error

// New returns a feed of feeds, which are by server and follow the same plans.
func New(feeds map[string]model.Feed, kept map[string]model.Position) *Feed {
	members := lists.Map(slices.Sorted(maps.Keys(feeds)), func(name string) *member { return &member{Feed: feeds[name], name: name} })
	return &Feed{members: members, kept: kept, ready: make(chan struct{}, 1)}
}

// each works on all the members at once.
func (f *Feed) each(ctx context.Context, work func(context.Context, *member) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	for _, m := range f.members {
		tasks.Go(func() error {
			if err := work(ctx, m); err != nil {
				return fmt.Errorf("server %s: %w", m.name, err)
			}
			return nil
		})
	}
	return tasks.Wait()
}

// Run implements model.Feed.
func (f *Feed) Run(ctx context.Context) error {
	return f.each(ctx, func(ctx context.Context, m *member) error {
		go func() {
			for async.Await(ctx, m.Ready()) == nil {
				async.Notify(f.ready)
			}
		}()
		return m.Run(ctx)
	})
}

// Ready implements model.Feed.
func (f *Feed) Ready() <-chan struct{} { return f.ready }

// Take implements model.Feed.
func (f *Feed) Take() model.Changes {
	all := model.Changes{Position: model.Position{Server: model.SeveralServers, Servers: map[string]model.Position{}}}
	maps.Copy(all.Position.Servers, f.kept)
	fenced := false
	for _, m := range f.members {
		own := m.Take()
		all.Position.Servers[m.name] = own.Position
		if own.Fence != nil {
			m.unpassed.Store(new(fence(own.Fence)))
			fenced = true
		}
		if all.Committed.IsZero() || !own.Committed.IsZero() && own.Committed.Before(all.Committed) {
			all.Committed = own.Committed
		}
		if all.Stale == nil {
			all.Stale = own.Stale
			continue
		}
		for i := range own.Stale {
			all.Stale[i].Add(&own.Stale[i])
		}
	}
	if fenced {
		all.Fence = f.fence()
	}
	return all
}

// fence stands for every earlier one, so it also covers servers that have nothing new.
func (f *Feed) fence() fence {
	due := lists.Map(f.members, func(m *member) *fence { return m.unpassed.Load() })
	return func(ctx context.Context) error {
		for i, own := range due {
			if own == nil {
				continue
			}
			if err := (*own)(ctx); err != nil {
				return fmt.Errorf("server %s: %w", f.members[i].name, err)
			}
			f.members[i].unpassed.CompareAndSwap(own, nil)
		}
		return nil
	}
}

// CatchUp implements model.Feed.
func (f *Feed) CatchUp(ctx context.Context, hurried bool) error {
	return f.each(ctx, func(ctx context.Context, m *member) error { return m.CatchUp(ctx, hurried) })
}

// Settle implements model.Feed.
func (f *Feed) Settle(ctx context.Context) error {
	return f.each(ctx, func(ctx context.Context, m *member) error { return m.Settle(ctx) })
}
