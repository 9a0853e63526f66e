//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/testenv/bench/internal/report"
)

// habits is what an application's users do.
type habits struct{ write, search bool }

// users commit and search at steady rates, until they are stopped.
type users struct {
	b     *bench
	index string
	// timing is set once what they do is timed.
	timing  atomic.Bool
	stopped chan struct{}
	// These are set when the group has ended.
	commits                  int
	commitWaits, searchWaits []time.Duration
}

// startUsers sets them going in a group, whose context is ctx. They commit for no longer than most.
func (b *bench) startUsers(ctx context.Context, group *errgroup.Group, index string, h habits, most time.Duration) (*users, error) {
	u := &users{b: b, index: index, stopped: make(chan struct{})}
	if h.write {
		if err := u.startWriting(ctx, group, min(b.Rows, report.UsersCommitsPerSecond*int(most.Seconds()))); err != nil {
			return nil, err
		}
	}
	if h.search {
		group.Go(func() error { return u.search(ctx) })
	}
	return u, nil
}

func (u *users) startWriting(ctx context.Context, group *errgroup.Group, limit int) error {
	ids := make([]string, limit)
	for i := range ids {
		ids[i] = strconv.Itoa(1 + i)
	}
	oldVersions, err := u.b.engine.versions(ctx, u.index, ids)
	if err != nil {
		return err
	}
	probes := make(chan probe, limit)
	w := writer{data: u.b.shop, rate: report.UsersCommitsPerSecond, committed: func(n int) {
		if now := time.Now(); u.timing.Load() {
			probes <- probe{id: ids[n], oldVersion: oldVersions[n], committed: now, next: now.Add(shortestLook)}
		}
	}}
	group.Go(func() (err error) {
		defer close(probes)
		u.commits, err = w.run(ctx, limit, u.stopped)
		if err == nil && u.commits == limit {
			err = errors.New("the writer ran out of rows before the turn ended; use more -rows")
		}
		return err
	})
	group.Go(func() (err error) { u.commitWaits, err = u.b.watch(ctx, u.index, probes); return err })
	return nil
}

// search sends each search on time, whether or not the last one is answered.
func (u *users) search(ctx context.Context) error {
	var mu sync.Mutex
	searches, ctx := errgroup.WithContext(ctx)
	tick := time.NewTicker(time.Second / report.UsersSearchesPerSecond)
	defer tick.Stop()
	for n := 0; ; n++ {
		select {
		case <-tick.C:
		case <-u.stopped:
			return searches.Wait()
		case <-ctx.Done():
			return errors.Join(searches.Wait(), ctx.Err())
		}
		searches.Go(func() error {
			timed, began := u.timing.Load(), time.Now()
			err := u.b.searchShop(ctx, u.index, n)
			mu.Lock()
			defer mu.Unlock()
			if timed {
				u.searchWaits = append(u.searchWaits, time.Since(began))
			}
			return err
		})
	}
}

// warmUpSearches is more calls than Java needs to optimise a method.
const warmUpSearches = 20_000

// warmSearches keeps the engine's compiler out of the turns. Loads do not warm its code for searches.
func (b *bench) warmSearches(ctx context.Context, index string) error {
	if b.searchesAreWarm {
		return nil
	}
	progress("warming the engine's searches")
	for n := range warmUpSearches {
		if err := b.searchShop(ctx, index, n); err != nil {
			return err
		}
	}
	b.searchesAreWarm = true
	return nil
}

var searchedTitles = []string{"oak chair", "merino blanket", "copper kettle", "canvas tent", "titanium flask", "leather backpack", "bamboo stool"}

// searchShop asks for the first page of products with two words in their title, under a price.
func (b *bench) searchShop(ctx context.Context, index string, n int) error {
	body := fmt.Appendf(nil, `{"query":{"bool":{"must":{"match":{"title":{"query":%q,"operator":"and"}}},"filter":{"range":{"price":{"lte":%d}}}}}}`,
		searchedTitles[n%len(searchedTitles)], 300+n%200)
	var reply struct {
		Hits struct{ Hits []struct{} }
	}
	if err := b.engine.call(ctx, http.MethodPost, "/"+index+"/_search", body, &reply); err != nil {
		return err
	}
	if len(reply.Hits.Hits) == 0 {
		return fmt.Errorf("%s has no hit for %s", index, body)
	}
	return nil
}

// record adds the users' waits to a turn, once they have ended.
func (u *users) record(s *sample, h habits) error {
	if h.write && len(u.commitWaits) == 0 || h.search && len(u.searchWaits) == 0 {
		return errors.New("the turn ended before the users were timed; use more -rows")
	}
	if h.write {
		slices.Sort(u.commitWaits)
		s.Probes, s.P50, s.P99 = len(u.commitWaits), percentile(u.commitWaits, 50), percentile(u.commitWaits, 99)
	}
	if h.search {
		slices.Sort(u.searchWaits)
		s.Searches, s.SearchP50, s.SearchP99 = len(u.searchWaits), percentile(u.searchWaits, 50), percentile(u.searchWaits, 99)
	}
	return nil
}
