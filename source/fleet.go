package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/replication"
	"github.com/tidemark/tidemark/source/internal/merge"
	"github.com/tidemark/tidemark/source/internal/shard"
)

// servers implements model.Source with the servers that answered. The term ends when one goes or returns.
type servers struct {
	up   []*server
	down []*endpoint
	// alone is set if other processes read the other servers.
	alone bool
	// last is the position that they were connected for.
	last     model.Position
	progress progress
}

// single reports whether there is one server, and no other to go on without it. Its positions are stored as they are.
func (all *servers) single() bool { return all.alone || all.up[0].endpoint.name == "" }

// Connect implements model.Database. Of several servers, one that answers is enough.
func (d *Database) Connect(ctx context.Context, last model.Position) (model.Source, error) {
	all, err := d.connect(ctx, last)
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (d *Database) connect(ctx context.Context, last model.Position) (*servers, error) {
	if e := d.endpoints[0]; e.name == "" {
		s, err := e.connect(ctx, last)
		return &servers{up: []*server{s}}, err
	}
	endpoints := d.inUse()
	if len(endpoints) == 0 {
		return nil, model.Mistake("mysql.servers", "`tidemark apply` has removed each of these servers from the pipeline").Fix("use the file that was applied")
	}
	// A server that has just failed to answer would hold up the others while it fails again.
	hopeful := slices.ContainsFunc(endpoints, func(e *endpoint) bool { return e.recentFailure() == nil })
	opened, errs := make([]*server, len(endpoints)), make([]error, len(endpoints))
	async.Each(endpoints, func(i int, e *endpoint) {
		errs[i] = e.recentFailure()
		if errs[i] == nil || !hopeful {
			opened[i], errs[i] = e.connect(ctx, last.Servers[e.name])
			e.noteAttempt(ctx, errs[i])
		}
	})
	all := &servers{last: last}
	for i, e := range endpoints {
		if errs[i] == nil {
			all.up = append(all.up, opened[i])
		} else {
			all.down, errs[i] = append(all.down, e), e.named(errs[i])
		}
	}
	if err := errors.Join(errs...); len(all.up) == 0 || model.NeedsOperator(err) {
		return nil, errors.Join(err, all.Close())
	}
	return all, nil
}

// each works on one server after another.
func (all *servers) each(work func(*server) error) error {
	for _, s := range all.up {
		if err := work(s); err != nil {
			return s.endpoint.named(err)
		}
	}
	return nil
}

func (all *servers) Now(ctx context.Context) (time.Time, error) { return all.up[0].Server.Now(ctx) }

func (all *servers) Plan(ctx context.Context, alias string, definition model.Definition) (model.Plan, error) {
	p, err := all.plan(ctx, alias, definition)
	if err == nil && all.up[0].Polled { // one round of polling serves all indexes, so none may begin behind a lock
		err = p.OpenTables(ctx)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (all *servers) plan(ctx context.Context, alias string, definition model.Definition) (*shard.Plan, error) {
	on := lists.Map(all.up, func(s *server) shard.Server {
		return shard.Server{Name: s.endpoint.name, Setting: s.Setting, Cache: s.plans, Alone: all.alone}
	})
	for _, e := range all.down {
		on = append(on, shard.Server{Name: e.name, Down: true})
	}
	return shard.New(ctx, on, alias, definition)
}

// ownPlans returns plans that Plan has made, in their own type.
func ownPlans(plans ...model.Plan) []*shard.Plan {
	return lists.Map(plans, func(p model.Plan) *shard.Plan { return p.(*shard.Plan) })
}

func (all *servers) Separable(plans []model.Plan) map[string]string {
	separable := map[string]string{}
	for _, s := range all.up {
		separable[s.endpoint.name] = s.identity()
	}
	for _, p := range ownPlans(plans...) {
		for _, name := range p.ServersWithSharedIDs() {
			delete(separable, name)
		}
	}
	return separable
}

// identity is the same in two processes only if they read the server alike.
func (s *server) identity() string {
	return fmt.Sprint(s.Server.Identity, " ", s.Polled, s.MaxDocumentBytes, s.MaxArrayLength)
}

func (all *servers) Follow(ctx context.Context, from model.Position, plans []model.Plan, delegated map[string]model.Feed) (model.Feed, error) {
	if all.single() {
		return all.up[0].Follow(ctx, from, ownPlans(plans...))
	}
	feeds, kept := map[string]model.Feed{}, map[string]model.Position{}
	for _, e := range all.down {
		if position, known := from.Servers[e.name]; known {
			kept[e.name] = position
		}
	}
	err := all.each(func(s *server) (err error) {
		name := s.endpoint.name
		if delegated[name] != nil {
			feeds[name] = delegated[name]
			return nil
		}
		feeds[name], err = s.Follow(ctx, from.On(name), ownPlans(plans...))
		return err
	})
	if err != nil {
		return nil, err
	}
	return watchedFeed{merge.New(feeds, kept), all, feeds}, nil
}

func (all *servers) History(ctx context.Context, of model.Plan, span model.Span, from model.Position, visit func(model.Changes) error) error {
	p := ownPlans(of)[0]
	if all.single() {
		return all.up[0].History(ctx, p, span, from, visit)
	}
	p.PassOver()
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
	return all.each(func(s *server) error { return s.Catalog.Check(ctx) })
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
			why = s.endpoint.named(errors.New(own)).Error()
		}
		return err
	})
	return why, err
}

func (all *servers) Replication(ctx context.Context) (channels replication.Channels, err error) {
	err = all.each(func(s *server) error {
		own, err := s.replica.Replication(ctx)
		channels = append(channels, own...)
		return err
	})
	return channels, err
}

func (all *servers) Close() error {
	return errors.Join(lists.Map(all.up, (*server).Close)...)
}

// ConnectTo implements model.Database.
func (d *Database) ConnectTo(ctx context.Context, name, identity string, last model.Position) (model.Source, error) {
	at := slices.IndexFunc(d.endpoints, func(e *endpoint) bool { return e.name == name })
	if at < 0 {
		return nil, fmt.Errorf("mysql.servers has no %q", name)
	}
	s, err := d.endpoints[at].connect(ctx, last)
	if err != nil {
		return nil, err
	}
	if s.identity() != identity {
		return nil, errors.Join(fmt.Errorf("%s is another server than the leader's, or has another mode or limits; give every process the same configuration", s.endpoint.key()), s.Close())
	}
	return &servers{up: []*server{s}, alone: true}, nil
}
