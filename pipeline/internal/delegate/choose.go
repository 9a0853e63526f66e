// Package delegate spreads capture over the running processes. A delegate reads one
// server's changes and builds all its documents, in the leader's epoch. The leader keeps the
// state and the jobs, and reaches it through two documents of the state index. A delegate
// that stops or falls silent ends the term, so its recovery is that of any other fault.
package delegate

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/pipeline/internal/apply"
	"github.com/tidemark/tidemark/pipeline/internal/vector"
	"github.com/tidemark/tidemark/watermark"
)

// excludeFor is how long a process that failed is given no server.
const excludeFor = time.Minute

// Config is what both sides work with.
type Config struct {
	// ID names this process.
	ID        string
	Tuning    model.Tuning
	Database  model.Database
	Store     model.DelegateRecords
	Transport model.Transport
	Cluster   model.Cluster
	Embedder  *vector.Embedder
	Counters  *apply.Counters
	Log       *slog.Logger
}

// Chooser shares out servers for a leader, across its terms.
type Chooser struct {
	Config

	mu       sync.Mutex
	excluded map[string]time.Time
}

// Choose returns the process for each of the separable servers that the leader is not to capture itself.
func (c *Chooser) Choose(ctx context.Context, separable map[string]string) (map[string]string, error) {
	listed, _, err := c.Store.Delegates().Load(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.excluded, func(_ string, since time.Time) bool { return time.Since(since) > excludeFor })
	maps.DeleteFunc(listed.Offers, func(id string, offer model.Offer) bool {
		return id == c.ID || time.Now().After(offer.Until) || !c.excluded[id].IsZero()
	})
	chosen, load := map[string]string{}, map[string]int{c.ID: len(c.Database.Configured()) - len(separable)}
	for _, server := range slices.Sorted(maps.Keys(separable)) {
		least := c.ID
		for _, id := range slices.Sorted(maps.Keys(listed.Offers)) {
			if load[id] < load[least] && slices.Contains(listed.Offers[id].Servers, server) {
				least = id
			}
		}
		load[least]++
		if least != c.ID {
			chosen[server] = least
		}
	}
	return chosen, nil
}

// Announce tells the processes what they were chosen for. It stores the epoch even if
// none was, so that a deposed leader cannot choose in its successor's place.
func (c *Chooser) Announce(ctx context.Context, epoch watermark.Epoch, chosen map[string]string) error {
	deposed := false
	err := c.changeDelegates(ctx, func(listed *model.Delegates) bool {
		deposed = listed.Epoch > epoch
		listed.Epoch, listed.Chosen = epoch, chosen
		return !deposed
	})
	if err == nil && deposed {
		return model.ErrDeposed
	}
	return err
}

func (c *Chooser) exclude(id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.excluded == nil {
		c.excluded = map[string]time.Time{}
	}
	c.excluded[id] = time.Now()
}

// changeDelegates saves what edit does, unless it returns false.
func (c Config) changeDelegates(ctx context.Context, edit func(*model.Delegates) bool) error {
	for {
		listed, stamp, err := c.Store.Delegates().Load(ctx)
		if err != nil || !edit(&listed) {
			return err
		}
		if err := c.Store.Delegates().Save(ctx, listed, stamp); !errors.Is(err, model.ErrConflict) {
			return err
		}
	}
}

const (
	// Each side saves its document this often even with nothing to say, to show that it lives.
	beatInterval = time.Second / 2
	// Each reads the other's at a quarter of the time since that last had news, within these bounds.
	fastestPoll = 10 * time.Millisecond
	slowestPoll = 100 * time.Millisecond
)

var errSilent = errors.New("it has fallen silent")

// listen reads the other side's document, through outages, until read fails or that has not been saved for a lease.
// expected signals that an answer is due soon.
func (c Config) listen(ctx context.Context, expected <-chan struct{}, read func() (_ model.Stamp, news bool, _ error)) error {
	var last model.Stamp
	for saved, active := time.Now(), time.Now(); ; {
		err := retry.Do(ctx, c.Log, "read the state index", func() error {
			stamp, news, err := read()
			if stamp != last || err != nil { // the other side cannot save during an outage
				last, saved = stamp, time.Now()
			}
			if news {
				active = time.Now()
			}
			return err
		})
		if err != nil {
			return err
		}
		if time.Since(saved) > max(c.Tuning.Lease, 4*beatInterval) {
			return errSilent
		}
		select {
		case <-expected:
			active = time.Now()
		case <-time.After(min(max(time.Since(active)/4, fastestPoll), slowestPoll)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// speak saves our own document whenever changed signals, and at each beat.
func (c Config) speak(ctx context.Context, changed <-chan struct{}, save func() error) error {
	for {
		if err := retry.Do(ctx, c.Log, "write to the state index", save); err != nil {
			return err
		}
		if err := async.SleepUnless(ctx, beatInterval, changed); err != nil {
			return err
		}
	}
}
