package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/async"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/replica"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/shard"
	"github.com/tidemark/tidemark/source/internal/zone"
)

// Database implements model.Database.
type Database struct {
	// endpoints are in the order of their names.
	endpoints []*endpoint
	leftOut   atomic.Pointer[[]string]
}

// endpoint is the address of one server, and what is remembered of it from term to term.
type endpoint struct {
	// name is empty unless there are several.
	name    string
	options Options
	limit   *conn.Limit
	// announced keeps poll mode's limits from being logged in every term.
	announced sync.Once

	// closed is the server that was last connected and closed, until the next takes over its plans.
	closed atomic.Pointer[server]

	mu        sync.Mutex
	connected bool
	outage    outage
	relayLog  relayLog
}

// relayLog is what a new server had received as a replica when it was first asked. position is where the last server was left.
type relayLog struct{ server, position, received string }

// New returns a Database that has not connected yet. The server of mysql.url has the
// empty name, and is the only one. Either all servers are polled, or none.
func New(servers map[string]Options) (*Database, error) {
	if _, unnamed := servers[""]; len(servers) == 0 || unnamed && len(servers) > 1 {
		return nil, model.Mistake("mysql.servers", "it needs servers with names").Fix("write NAME: mysql://USER:PASSWORD@HOST:3306/DATABASE")
	}
	d := &Database{}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		e, err := newEndpoint(name, servers[name])
		if err != nil {
			return nil, err
		}
		d.endpoints = append(d.endpoints, e)
	}
	return d, nil
}

func newEndpoint(name string, options Options) (*endpoint, error) {
	e := &endpoint{name: name, options: options}
	if options.Address == "" {
		return nil, model.Mistake(e.key(), "it is missing").Fix("write mysql://USER:PASSWORD@HOST:3306/DATABASE")
	}
	connections := cmp.Or(options.MaxConnections, conn.DefaultConnections)
	if connections < conn.MinConnections {
		return nil, model.Mistake("mysql.max_connections", "%d is too few", connections).Fix("give at least %d", conn.MinConnections)
	}
	e.options.Log = cmp.Or(options.Log, slog.Default())
	if name != "" {
		e.options.Log = e.options.Log.With("server", name)
	}
	e.limit = conn.NewLimit(connections, !options.Poll, e.options.Log)
	return e, nil
}

// key is where the configuration gives the address.
func (e *endpoint) key() string { return e.configured().Key() }

// named adds the server's name to an error, if it has one.
func (e *endpoint) named(err error) error {
	if err == nil || e.name == "" {
		return err
	}
	return fmt.Errorf("server %s: %w", e.name, err)
}

// Ping fails unless every server answers.
func (d *Database) Ping(ctx context.Context) error {
	opened, errs := openAll(ctx, d.endpoints)
	for i, s := range opened {
		if s != nil {
			errs[i] = s.Close()
		}
		errs[i] = d.endpoints[i].named(errs[i])
	}
	return errors.Join(errs...)
}

// openAll returns a server or an error for each endpoint.
func openAll(ctx context.Context, endpoints []*endpoint) ([]*server, []error) {
	opened, errs := make([]*server, len(endpoints)), make([]error, len(endpoints))
	async.Each(endpoints, func(i int, e *endpoint) { opened[i], errs[i] = e.open(ctx) })
	return opened, errs
}

func (e *endpoint) connect(ctx context.Context, last model.Position) (*server, error) {
	s, err := e.open(ctx)
	if err != nil {
		return nil, conn.AsRefusal(err)
	}
	if err := e.refuseIfBehind(ctx, s.Server, last); err != nil {
		return nil, errors.Join(&model.RefusalError{Err: err}, s.Close())
	}
	if err := s.beginTerm(ctx, last); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (d *Database) open(ctx context.Context) (*server, error) { return d.endpoints[0].open(ctx) }

func (e *endpoint) open(ctx context.Context) (*server, error) {
	o := e.options
	pinned, err := conn.Open(ctx, conn.Config{
		Network: o.Network, Address: o.Address, User: o.User, Password: o.Password, Database: o.Database, TLS: o.TLS, Login: o.Login,
		MaxQueryTime: o.MaxQueryTime,
		PreferredTLS: o.PreferredTLS, Values: o.Variables, Limit: e.limit, LongestAggregate: o.MaxDocumentBytes, SessionVariables: o.SessionVariables,
	})
	e.mu.Lock()
	connected := e.connected
	e.connected = connected || err == nil
	e.mu.Unlock()
	if err != nil {
		return nil, e.blame(err, connected)
	}
	z, err := zone.Load(ctx, pinned, o.TimeZone)
	if err != nil {
		return nil, errors.Join(err, pinned.Close())
	}
	catalog := schema.NewCatalog(pinned)
	catalog.Zone = z.Converter()
	return &server{endpoint: e, plans: &shard.Cache{}, replica: replica.NewMonitor(pinned), Setting: plan.Setting{
		Server: pinned, Catalog: catalog, Zone: z, Polled: o.Poll,
		MaxDocumentBytes: o.MaxDocumentBytes, MaxArrayLength: o.MaxArrayLength,
	}}, nil
}

// blame tells a mistake in the login from a fault. Once the account has worked, a refusal may be a new server that is not ready.
func (e *endpoint) blame(err error, connected bool) error {
	switch {
	case untrustedCertificate(err):
		return &model.LoginError{Key: "mysql.tls", Err: err, AcceptedBefore: connected,
			Fix: "give the CA that signed the server's certificate as mysql.tls.ca_file; if the certificate names no host, set mysql.tls.verify to ca"}
	case connected && conn.Is(err, mysql.ER_ACCESS_DENIED_ERROR):
		return model.Rotated(e.key(), err)
	case !connected && (conn.Denied(err) || conn.Is(err, mysql.ER_BAD_DB_ERROR)):
		return &model.LoginError{Key: e.key(), Err: err, Fix: "check the user, the password and the database's name; if the password was rotated, give the new one"}
	}
	return err
}

// refuseIfBehind keeps documents from going back to a lagging replica's state.
func (e *endpoint) refuseIfBehind(ctx context.Context, server *conn.Server, last model.Position) error {
	if last.Server == "" || last.Server == server.Identity || !last.UsesGTIDs {
		return nil
	}
	has, err := binlog.Executed(ctx, server)
	if err != nil || has == nil {
		return err
	}
	for _, text := range []string{last.GTIDs, last.LastRead.GTIDs} {
		needed, err := binlog.ParseGTIDs(server, text)
		if err != nil || !has.Contains(needed) {
			return errors.Join(err, fmt.Errorf("the server now at %s is behind the last one: it has %s, and the index reflects %s; "+
				"waiting for it to catch up (if it never will, start once with `tidemark run --forget-position`)", server.Address, has, text))
		}
	}
	received, err := e.received(ctx, server, last, has)
	if err == nil && !has.Contains(received) {
		return fmt.Errorf("the server now at %s is behind the last one: it has %s, and the index may reflect its relay log, which has %s; "+
			"waiting for it to apply that (run START REPLICA SQL_THREAD there, or RESET REPLICA for a channel that is given up)", server.Address, has, received)
	}
	return err
}

// received returns the transactions in a new server's relay log. Reads see rows that are newer than any position
// that was kept, but under semi-sync none that the replica lacks. The answer stays the same until the
// position moves, or a replica that is always a little behind would never be accepted.
func (e *endpoint) received(ctx context.Context, server *conn.Server, last model.Position, has *binlog.GTIDSet) (*binlog.GTIDSet, error) {
	now, err := replica.Received(ctx, server, last.Server, last.GTIDs, last.LastRead.GTIDs)
	if err != nil {
		return nil, err
	}
	reachable, err := binlog.ParseGTIDs(server, now)
	if err != nil {
		return nil, err
	}
	if err := reachable.Merge(has.String()); err != nil {
		return nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if kept := e.relayLog; kept.server == server.Identity && kept.position == last.GTIDs {
		// What has left the relay log unapplied never will be.
		if received, err := binlog.ParseGTIDs(server, kept.received); err != nil || reachable.Contains(received) {
			return received, err
		}
	}
	e.relayLog = relayLog{server.Identity, last.GTIDs, now}
	return binlog.ParseGTIDs(server, now)
}
