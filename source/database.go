package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/plan"
	"github.com/tidemark/tidemark/source/internal/replica"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/tail"
	"github.com/tidemark/tidemark/source/internal/zone"
)

// Database implements pipeline.Database.
type Database struct {
	options Options
	limit   *conn.Limit
	// announced keeps poll mode's limits from being logged in every term.
	announced sync.Once

	executed tail.Executed

	mu        sync.Mutex
	connected bool
}

// New returns a Database that has not connected yet.
func New(options Options) (*Database, error) {
	if options.Address == "" {
		return nil, model.Mistake("mysql.url", "it is missing").Fix("write mysql://USER:PASSWORD@HOST:3306/DATABASE")
	}
	connections := cmp.Or(options.MaxConnections, conn.DefaultConnections)
	if connections < conn.MinConnections {
		return nil, model.Mistake("mysql.max_connections", "%d is too few", connections).Fix("give at least %d", conn.MinConnections)
	}
	return &Database{options: options, limit: conn.NewLimit(connections, !options.Poll, cmp.Or(options.Log, slog.Default()))}, nil
}

// Connect implements pipeline.Database.
func (d *Database) Connect(ctx context.Context, last pipeline.Position) (pipeline.Source, error) {
	s, err := d.open(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.refuseIfBehind(ctx, s.Server, last); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (d *Database) open(ctx context.Context) (*server, error) {
	o := d.options
	pinned, err := conn.Open(ctx, conn.Config{
		Network: o.Network, Address: o.Address, User: o.User, Password: o.Password, Database: o.Database, TLS: o.TLS,
		Limit: d.limit, LongestAggregate: o.MaxDocumentBytes,
	})
	d.mu.Lock()
	// Once the account has worked, a refusal may be a new server that is not ready.
	mistaken := !d.connected && (conn.Denied(err) || conn.Is(err, mysql.ER_BAD_DB_ERROR))
	d.connected = d.connected || err == nil
	d.mu.Unlock()
	if mistaken {
		return nil, model.Mistake("mysql.url", "%v", err).Fix("check the user, the password and the database's name")
	} else if err != nil {
		return nil, err
	}
	z, err := zone.Load(ctx, pinned, o.TimeZone)
	if err != nil {
		return nil, errors.Join(err, pinned.Close())
	}
	catalog := schema.NewCatalog(pinned)
	catalog.Zone = z.Converter()
	return &server{database: d, replica: replica.NewMonitor(pinned), Setting: plan.Setting{
		Server: pinned, Catalog: catalog, Zone: z, Polled: o.Poll,
		MaxDocumentBytes: o.MaxDocumentBytes, MaxArrayLength: o.MaxArrayLength,
	}}, nil
}

// refuseIfBehind keeps documents from going back to a lagging replica's state.
func (d *Database) refuseIfBehind(ctx context.Context, server *conn.Server, last pipeline.Position) error {
	if last.Server == "" || last.Server == server.Identity || !last.UsesGTIDs {
		return nil
	}
	has, err := binlog.Executed(ctx, server)
	if err != nil || has == nil {
		return err
	}
	for _, text := range []string{last.GTIDs, d.executed.GTIDs()} {
		needed, err := binlog.ParseGTIDs(server, text)
		if err != nil || !has.Contains(needed) {
			return errors.Join(err, fmt.Errorf("the server now at %s is behind the last one: it has %s, and the index reflects %s; "+
				"waiting for it to catch up (if it never will, start once with `tidemark run --forget-position`)", server.Address, has, text))
		}
	}
	return nil
}
