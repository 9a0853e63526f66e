package leader

import (
	"context"
	"maps"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/delegate"
	"github.com/tidemark/tidemark/pipeline/internal/flow"
)

// newChooser returns nil unless capture can be spread.
func newChooser(c Config) *delegate.Chooser {
	database, divisible := c.Database.(model.DivisibleDatabase)
	if !divisible || c.Transport == nil || len(database.ServerNames()) < 2 {
		return nil
	}
	return &delegate.Chooser{Config: delegate.Config{
		ID: c.ID, Tuning: c.Tuning, Database: database, Store: c.Store, Transport: c.Transport, Counters: c.Sinks.Counters, Log: c.Log,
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
	source, divisible := t.source.(model.DivisibleSource)
	if _, shared := with.Publisher.(model.SharedPublisher); t.chooser == nil || !divisible || !shared {
		feed, err = t.source.Follow(ctx, from, with.Targets.Plans())
		return feed, d, err
	}
	d = delegation{chooser: t.chooser, separable: source.Separable(with.Targets.Plans()), links: map[string]*delegate.Link{}}
	if d.chosen, err = t.chooser.Choose(ctx, d.separable); err != nil {
		return nil, d, err
	}
	feed, err = source.FollowWith(ctx, from, with.Targets.Plans(), func(server string, from model.Position) model.Feed {
		if d.chosen[server] == "" {
			return nil
		}
		d.links[server] = t.chooser.Link(with, server, d.separable[server], d.chosen[server], from)
		return d.links[server]
	})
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
