package delegate

import (
	"context"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/watermark"
)

// partingPatience bounds each of the last things that a delegate does.
const partingPatience = 2 * time.Second

// Offer captures the servers that a leader chooses this process for, until ctx ends.
func Offer(ctx context.Context, c Config) {
	var epoch watermark.Epoch
	var captures sync.WaitGroup
	stop := func() {}
	for ctx.Err() == nil {
		listed, err := retry.Value(ctx, c.Log, "offer to capture a server", func() (model.Delegates, error) { return c.renewOffer(ctx) })
		if err != nil && ctx.Err() == nil {
			c.Log.Warn("cannot offer to capture a server", "error", err)
			_ = async.Sleep(ctx, excludeFor) // the loop sees that ctx has ended
		}
		// An epoch is served once, or its versions would repeat.
		if listed.Epoch > epoch {
			stop()
			captures.Wait()
			epoch, stop = listed.Epoch, c.startCaptures(ctx, listed, &captures)
		}
		_ = async.Sleep(ctx, 2*slowestPoll) // likewise
	}
	stop()
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), partingPatience)
	defer cancel()
	err := c.changeDelegates(parting, func(listed *model.Delegates) bool {
		_, offered := listed.Offers[c.ID]
		delete(listed.Offers, c.ID)
		return offered
	})
	if err != nil {
		c.Log.Warn("cannot take back the offer to capture; it runs out by itself", "error", err)
	}
	captures.Wait()
}

func (c Config) startCaptures(ctx context.Context, listed model.Delegates, captures *sync.WaitGroup) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	for server, id := range listed.Chosen {
		if id == c.ID {
			captures.Go(func() { newCapture(c, server, listed.Epoch).run(ctx) })
		}
	}
	return stop
}

func (c Config) renewOffer(ctx context.Context) (now model.Delegates, err error) {
	lifetime := max(2*c.Tuning.Lease, 10*time.Second)
	err = c.changeDelegates(ctx, func(listed *model.Delegates) bool {
		now = *listed
		if time.Until(listed.Offers[c.ID].Until) > lifetime*2/3 {
			return false
		}
		var servers []string
		for _, id := range c.Database.Configured() {
			servers = append(servers, id.Name)
		}
		offers := map[string]model.Offer{c.ID: {Servers: servers, Until: time.Now().Add(lifetime)}}
		for id, offer := range listed.Offers {
			if id != c.ID && time.Now().Before(offer.Until) {
				offers[id] = offer
			}
		}
		listed.Offers = offers
		return true
	})
	return now, err
}
