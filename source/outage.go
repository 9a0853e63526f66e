package source

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/retry"
	"github.com/tidemark/tidemark/source/internal/merge"
)

const (
	watchInterval = time.Second
	// A server that takes longer than this for a trivial query is dialled afresh, and is down if that fails too.
	answerPatience = 3 * time.Second
	// failureMemory outlasts one attempt to connect, so that a leader's attempts keep it fresh.
	failureMemory = 15 * time.Second
	// A server lags once its changes have not been read to the end for this long.
	lagsAfter = 3 * watchInterval
)

// outage is a run of failures to reach a server. The zero value is none.
type outage struct {
	err         error
	since, last time.Time
}

func (e *endpoint) recentFailure() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if time.Since(e.outage.last) > failureMemory {
		return nil
	}
	return e.outage.err
}

func (e *endpoint) noteAttempt(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch was := e.outage; {
	case err == nil && was.err != nil:
		e.options.Log.Info("the server answers again")
		e.outage = outage{}
	case err != nil && was.err == nil:
		e.options.Log.Error("the server is down; the others go on without it", "error", err)
		e.outage = outage{err, time.Now(), time.Now()}
	case err != nil:
		e.outage = outage{err, was.since, time.Now()}
	}
}

// watchedFeed ends when a server goes down or comes back.
type watchedFeed struct {
	*merge.Feed
	servers *servers
	feeds   map[string]model.Feed
}

func (f watchedFeed) Run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	repeat := func(task func() error) {
		tasks.Go(func() error {
			for {
				if err := task(); err != nil {
					return err
				}
				if err := async.Sleep(ctx, watchInterval); err != nil {
					return err
				}
			}
		})
	}
	tasks.Go(func() error { return f.Feed.Run(ctx) })
	for _, s := range f.servers.up {
		repeat(func() error { return s.checkAnswers(ctx) })
		repeat(func() error { return f.servers.progress.measure(ctx, s.endpoint, f.feeds[s.endpoint.name]) })
	}
	for _, e := range f.servers.down {
		repeat(func() error { return e.checkStillDown(ctx, f.servers.last.Servers[e.name]) })
	}
	return tasks.Wait()
}

func (s *server) checkAnswers(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, answerPatience)
	defer cancel()
	if err := s.readGTIDs(limited); err == nil || model.EndsTerm(err) {
		return err
	}
	// Our own connections may only be busy.
	err := s.Server.Dial(ctx, answerPatience)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	s.endpoint.noteAttempt(ctx, err)
	return model.Replan("server %s does not answer", s.endpoint.name)
}

func (e *endpoint) checkStillDown(ctx context.Context, last model.Position) error {
	s, err := e.connect(ctx, last)
	e.noteAttempt(ctx, err)
	if err != nil {
		return ctx.Err()
	}
	return errors.Join(model.Replan("server %s is back", e.name), s.Close())
}

// progress has, for each server, a time before which its feed has collected everything.
type progress struct {
	mu     sync.Mutex
	readTo map[string]time.Time
}

func (p *progress) measure(ctx context.Context, e *endpoint, feed model.Feed) error {
	began := time.Now()
	if err := retry.Do(ctx, e.options.Log, "find the end of the changes", func() error { return feed.CatchUp(ctx, false) }); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.readTo == nil {
		p.readTo = map[string]time.Time{}
	}
	p.readTo[e.name] = began
	return nil
}

// Servers implements model.Source.
func (all *servers) Servers() (health []model.ServerHealth) {
	if all.single() {
		return nil
	}
	all.progress.mu.Lock()
	defer all.progress.mu.Unlock()
	for _, s := range all.up {
		readTo := all.progress.readTo[s.endpoint.name]
		health = append(health, model.ServerHealth{Name: s.endpoint.name, ReadTo: readTo, Behind: time.Since(readTo) > lagsAfter})
	}
	for _, e := range all.down {
		e.mu.Lock()
		down := model.ServerHealth{Name: e.name, Behind: true, Down: "it is being connected again", Since: e.outage.since}
		if e.outage.err != nil {
			down.Down = e.outage.err.Error()
		}
		e.mu.Unlock()
		health = append(health, down)
	}
	slices.SortFunc(health, func(a, b model.ServerHealth) int { return strings.Compare(a.Name, b.Name) })
	return health
}
