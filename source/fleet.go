package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/source/internal/merge"
	"github.com/tidemark/tidemark/source/internal/shard"
)

// fleet is the addresses of several servers, in the order of their names.
type fleet struct {
	endpoints []*endpoint
	leftOut   atomic.Pointer[[]string]
}

// servers implements model.Source with those of a fleet that answered. The term ends when one goes or returns.
type servers struct {
	up   []*server
	down []*endpoint
	// last is the position that they were connected for.
	last     model.Position
	progress progress
}

func (f *fleet) connect(ctx context.Context, last model.Position) (planner, error) {
	endpoints := f.inUse()
	if len(endpoints) == 0 {
		return nil, model.Mistake("mysql.servers", "`tidemark apply` has removed each of these servers from the pipeline").Fix("use the file that was applied")
	}
	// A server that has just failed to answer would hold up the others while it fails again.
	hopeful := slices.ContainsFunc(endpoints, func(e *endpoint) bool { return e.recentFailure() == nil })
	opened, errs := make([]*server, len(endpoints)), make([]error, len(endpoints))
	var attempts sync.WaitGroup
	for i, e := range endpoints {
		attempts.Go(func() {
			errs[i] = e.recentFailure()
			if errs[i] == nil || !hopeful {
				opened[i], errs[i] = e.connect(ctx, last.Servers[e.name])
				e.noteAttempt(ctx, errs[i])
			}
		})
	}
	attempts.Wait()
	all := &servers{last: last}
	for i, e := range endpoints {
		if errs[i] == nil {
			all.up = append(all.up, opened[i])
		} else {
			all.down, errs[i] = append(all.down, e), fmt.Errorf("server %s: %w", e.name, errs[i])
		}
	}
	if err := errors.Join(errs...); len(all.up) == 0 || model.NeedsOperator(err) {
		return nil, errors.Join(err, all.Close())
	}
	return all, nil
}

func (all *servers) shardServers() (found []shard.Server) {
	for _, s := range all.up {
		found = append(found, s.shardServers()...)
	}
	for _, e := range all.down {
		found = append(found, shard.Server{Name: e.name, Down: true})
	}
	return found
}

// each works on one server after another.
func (all *servers) each(work func(*server) error) error {
	for _, s := range all.up {
		if err := work(s); err != nil {
			return fmt.Errorf("server %s: %w", s.endpoint.name, err)
		}
	}
	return nil
}

func (all *servers) Now(ctx context.Context) (time.Time, error) { return all.up[0].Now(ctx) }

func (all *servers) Plan(ctx context.Context, alias string, definition model.Definition) (model.Plan, error) {
	return planOn(ctx, all.shardServers(), alias, definition)
}

func (all *servers) Follow(ctx context.Context, from model.Position, plans []model.Plan) (model.Feed, error) {
	return all.FollowWith(ctx, from, plans, func(string, model.Position) model.Feed { return nil })
}

// Separable implements model.DivisibleSource.
func (all *servers) Separable(plans []model.Plan) map[string]string {
	separable := map[string]string{}
	for _, s := range all.up {
		separable[s.endpoint.name] = s.identity()
	}
	for _, p := range plans {
		for _, name := range p.(*shard.Plan).ServersWithSharedIDs() {
			delete(separable, name)
		}
	}
	return separable
}

// identity is the same in two processes only if they read the server alike.
func (s *server) identity() string {
	return fmt.Sprint(s.Server.Identity, " ", s.Polled, s.MaxDocumentBytes, s.MaxArrayLength)
}

// FollowWith implements model.DivisibleSource.
func (all *servers) FollowWith(
	ctx context.Context, from model.Position, plans []model.Plan, delegated func(string, model.Position) model.Feed,
) (model.Feed, error) {
	feeds, kept := map[string]model.Feed{}, map[string]model.Position{}
	for _, e := range all.down {
		if position, known := from.Servers[e.name]; known {
			kept[e.name] = position
		}
	}
	err := all.each(func(s *server) (err error) {
		own := from.Servers[s.endpoint.name]
		if own.Server == "" && from.Server != "" { // which its feed takes for a gap
			own.Server = model.SeveralServers
		}
		feeds[s.endpoint.name] = delegated(s.endpoint.name, own)
		if feeds[s.endpoint.name] != nil {
			s.endpoint.executed.Forget()
			return nil
		}
		feeds[s.endpoint.name], err = s.Follow(ctx, own, plans)
		return err
	})
	if err != nil {
		return nil, err
	}
	return watchedFeed{merge.New(feeds, kept), all, feeds}, nil
}

func (all *servers) History(ctx context.Context, p model.Plan, span model.Span, from model.Position, visit func(model.Changes) error) error {
	p.(*shard.Plan).PassOver()
	reached := map[string]model.Position{}
	maps.Copy(reached, from.Servers)
	return all.each(func(s *server) error {
		return s.History(ctx, p, span, from.Servers[s.endpoint.name], func(changes model.Changes) error {
			reached[s.endpoint.name] = changes.Position
			changes.Position = model.Position{Server: model.SeveralServers, Servers: maps.Clone(reached)}
			return visit(changes)
		})
	})
}

func (all *servers) CheckSchema(ctx context.Context) error {
	return all.each(func(s *server) error { return s.CheckSchema(ctx) })
}

// Retention is the shortest of the servers'.
func (all *servers) Retention(ctx context.Context) (shortest time.Duration, err error) {
	err = all.each(func(s *server) error {
		own, err := s.Retention(ctx)
		if own > 0 && (shortest == 0 || own < shortest) {
			shortest = own
		}
		return err
	})
	return shortest, err
}

func (all *servers) Busy(ctx context.Context) (why string, err error) {
	err = all.each(func(s *server) error {
		own, err := s.Busy(ctx)
		if own != "" {
			why = "server " + s.endpoint.name + ": " + own
		}
		return err
	})
	return why, err
}

func (all *servers) Replication(ctx context.Context) (channels replication.Channels, err error) {
	err = all.each(func(s *server) error {
		own, err := s.Replication(ctx)
		channels = append(channels, own...)
		return err
	})
	return channels, err
}

func (all *servers) Close() error {
	var errs []error
	for _, s := range all.up {
		errs = append(errs, s.Close())
	}
	return errors.Join(errs...)
}

// ServerNames implements model.DivisibleDatabase.
func (d *Database) ServerNames() (names []string) {
	if d.several != nil {
		for _, e := range d.several.endpoints {
			names = append(names, e.name)
		}
	}
	return names
}

// ConnectTo implements model.DivisibleDatabase.
func (d *Database) ConnectTo(ctx context.Context, name, identity string, last model.Position) (model.Source, error) {
	at := slices.Index(d.ServerNames(), name)
	if at < 0 {
		return nil, fmt.Errorf("mysql.servers has no %q", name)
	}
	s, err := d.several.endpoints[at].connect(ctx, last)
	if err != nil {
		return nil, err
	}
	if s.identity() != identity {
		return nil, errors.Join(fmt.Errorf("%s is another server than the leader's, or has another mode or limits; give every process the same configuration", s.endpoint.key()), s.Close())
	}
	s.alone = true
	return s, nil
}
