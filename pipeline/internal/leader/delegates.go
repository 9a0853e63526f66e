package leader

import (
	"context"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/delegate"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
)

// newChooser returns nil unless capture can be spread.
func newChooser(c Config) *delegate.Chooser {
	if c.Transport == nil || len(c.Database.Configured()) < 2 {
		return nil
	}
	return &delegate.Chooser{Config: delegate.Config{
		ID: c.ID, Tuning: c.Tuning, Database: c.Database, Store: c.Store, Transport: c.Transport, Counters: c.Sinks.Counters, Log: c.Log,
		Cluster: c.Cluster, Embedder: c.Embedder,
	}}
}

// delegation is how one term has spread capture.
type delegation struct {
	chooser *delegate.Chooser
	// separable has the identity of each server that could be delegated, and chosen the process of each that is.
	separable, chosen map[string]string
	links             map[string]*delegate.Link
}

// follow returns the feed of every server, whichever process captures it.
func (t *term) follow(ctx context.Context, from model.Position, with delegate.Term) (feed model.Feed, d delegation, err error) {
	if t.chooser == nil {
		feed, err = t.source.Follow(ctx, from, with.Targets.Plans(), nil)
		return feed, d, err
	}
	with.Generations = t.lease.Snapshot().Generations()
	d = delegation{chooser: t.chooser, separable: t.source.Separable(with.Targets.Plans()), links: map[string]*delegate.Link{}}
	if d.chosen, err = t.chooser.Choose(ctx, d.separable); err != nil {
		return nil, d, err
	}
	with.Processes = 1 + len(slices.Compact(slices.Sorted(maps.Values(d.chosen))))
	t.config.Embedder.ShareRate(with.Processes)
	feeds := map[string]model.Feed{}
	for server, process := range d.chosen {
		d.links[server] = t.chooser.Link(with, server, d.separable[server], process, from.On(server))
		feeds[server] = d.links[server]
	}
	feed, err = t.source.Follow(ctx, from, with.Targets.Plans(), feeds)
	if err != nil {
		return nil, d, err
	}
	return feed, d, t.chooser.Announce(ctx, with.Epoch, d.chosen)
}

func (d delegation) lanes() map[string]flow.RemoteLanes {
	lanes := map[string]flow.RemoteLanes{}
	for server, link := range d.links {
		lanes[server] = link
	}
	return lanes
}

// checkChoice returns ErrReplan once processes have come or gone.
func (d delegation) checkChoice(ctx context.Context) error {
	chosen, err := d.chooser.Choose(ctx, d.separable)
	if err == nil && !maps.Equal(chosen, d.chosen) {
		return model.Replan("the servers are to be shared out again")
	}
	return err
}
