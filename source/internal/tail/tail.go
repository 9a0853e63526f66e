// Package tail follows the binlog for a set of plans. source/README.md gives
// the reasons for its fences and for the way it tracks columns.
package tail

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/binlog"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/ddl"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// Tail is one server's binlog.
type Tail struct {
	// OnStatement, if set, is told each statement that is read.
	OnStatement func(*ddl.Statement)
	// OnExecuted, if set, is told MySQL's GTID set whenever the log's end is asked for.
	OnExecuted func(gtids string)

	server  *conn.Server
	catalog *schema.Catalog
	binlog  *binlog.Log
	log     *slog.Logger

	usesGTIDs bool
	// mixesGTIDs is set in the modes between OFF and ON, where some transactions have one.
	mixesGTIDs bool
	// logsReplicated is whether the log has the changes that the server applies as a replica.
	logsReplicated bool
	// hidesXA is set once the server has refused to list its prepared XA transactions.
	hidesXA atomic.Bool
}

// Open checks that the server has a log which the account may read.
func Open(ctx context.Context, server *conn.Server, catalog *schema.Catalog, log *slog.Logger) (*Tail, error) {
	t := &Tail{server: server, catalog: catalog, log: log}
	var err error
	t.binlog, err = binlog.OpenLog(ctx, server)
	switch {
	case errors.Is(err, binlog.ErrNoLog):
		return nil, model.Mistake("mysql.mode", "the server's binary log is off").Fix("start it with --log-bin, or set this to poll")
	case conn.Denied(err):
		return nil, model.Mistake("mysql.mode", "user %q may not read the binlog", server.User).
			Fix("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* to it, or set this to poll")
	case err != nil:
		return nil, err
	}
	variables, err := server.Variables(ctx, "gtid_mode", "log_replica_updates", "log_slave_updates")
	if err != nil {
		return nil, err
	}
	t.logsReplicated = binlog.LogsReplicated(variables)
	t.usesGTIDs = server.MariaDB && !server.Galera || variables["gtid_mode"] == "ON"
	t.mixesGTIDs = strings.HasSuffix(variables["gtid_mode"], "_PERMISSIVE")
	return t, nil
}

// refuseOmissions keeps a log that lacks changes from passing for a quiet one.
func (t *Tail) refuseOmissions(ctx context.Context, tables map[schema.Name]*table) error {
	var databases []string
	for name := range tables {
		databases = append(databases, name.Database)
	}
	return t.binlog.Omission(ctx, databases)
}

// present returns a position to start from. What is logged before it is visible
// already, or without MySQL's GTIDs, once Feed.Settle has returned.
func (t *Tail) present(ctx context.Context) (position model.Position, err error) {
	position = model.Position{Server: t.server.Identity, UsesGTIDs: t.usesGTIDs}
	switch {
	case t.server.MariaDB:
		if position.Coordinates, _, err = t.binlog.Head(ctx); err != nil {
			return position, err
		}
		row, err := t.server.Row(ctx, fmt.Sprintf("SELECT BINLOG_GTID_POS(%s, %d) FROM DUAL WHERE %s", conn.Text(position.File), position.Offset, t.server.Guard()))
		if err == nil {
			position.GTIDs = row[0]
		}
		return position, err
	case t.usesGTIDs:
		_, position.GTIDs, err = t.binlog.Head(ctx)
	default:
		position.Coordinates, _, err = t.binlog.Head(ctx)
	}
	return position, err
}

// resume returns where to read on after from, and why changes before that place
// may be missed, if they may.
func (t *Tail) resume(ctx context.Context, from model.Position) (_ model.Position, gap string, err error) {
	head, _, err := t.binlog.Head(ctx)
	if err != nil {
		return from, "", err
	}
	switch same := from.Server == t.server.Identity; {
	case from.Server == "":
	case from.Server == model.SeveralServers:
		gap = "the pipeline has no position in this server's binlog"
	case same && from.File != "" && head.Before(from.Coordinates):
		gap = "the binlog ends before the stored position: it was reset, or the server was restored"
	case same && from.File != "":
		return from, "", nil
	case from.UsesGTIDs && t.usesGTIDs:
		next := model.Position{Server: t.server.Identity, Follows: from.Follows, UsesGTIDs: true, GTIDs: from.GTIDs, Layouts: from.Layouts}
		if same {
			return next, "", nil
		}
		t.log.Info("the server has changed; resuming by GTID", "was", from.Server, "now", t.server.Identity)
		next.Follows = from.FirstServer()
		// The caller has made sure that this server has the GTIDs of LastRead.
		if !from.LastRead.Covers(from.Server, t.server.Identity) {
			next.Follows, gap = "", "the server changed while it was unknown how much of it had been read, so documents may show transactions that the failover lost"
		}
		return next, gap, nil
	case same:
		gap = "changes were not being read from the binlog"
	case t.server.Galera:
		gap = "the server has changed, and a position in one Galera node's binlog means nothing in another's"
	default:
		gap = "the server has changed, and without GTIDs a position in one binlog means nothing in another"
	}
	from, err = t.present(ctx)
	return from, gap, err
}
