// Package binlog reads MySQL's and MariaDB's binary log as transactions of row
// images and statements. It decodes no value until it is asked to.
package binlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/watermark"
)

const (
	heartbeatPeriod = time.Second
	// silenceLimit is when a connection without heartbeats is given up.
	silenceLimit = 10 * time.Second
)

// ErrUnreadable means that the log cannot be read on from where it was asked for.
var ErrUnreadable = errors.New("the binlog cannot be read from the stored position")

// Start is where to read from: the coordinates, or without them, whatever is not in GTIDs.
type Start struct {
	watermark.Coordinates
	GTIDs *GTIDSet
}

// Stream visits events until visit fails, the connection does, or ctx ends. An
// Event is valid only during its visit. Stream never reconnects: the library
// would do that unseen, and possibly inside a transaction. It waits for its
// turn among the process's dumps, so visit must not start another.
func Stream(ctx context.Context, server *conn.Server, start Start, visit func(*Event) error) error {
	release, err := server.ReserveDump(ctx)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	decoder, err := newDecoder(flavor(server))
	if err != nil {
		return err
	}
	password, secure, err := server.Secrets(ctx)
	if err != nil {
		return err
	}
	t := &translator{visit: visit, decoder: decoder, byGTID: start.File == ""}
	t.checkSender = func(serverID uint32) error { return server.CheckDump(ctx, serverID) }
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		// A second reader with the same id would be thrown out by MariaDB.
		ServerID: 1<<30 + rand.Uint32N(1<<30),
		Flavor:   flavor(server), Host: server.Address, User: server.User, Password: password, TLSConfig: secure,
		HeartbeatPeriod: heartbeatPeriod, ReadTimeout: silenceLimit,
		DisableRetrySync: true, DiscardGTIDSet: true, VerifyChecksum: true, EventCacheCount: 1, RawModeEnabled: true,
		Logger:                  slog.New(slog.DiscardHandler), // it logs only what it also returns
		Dialer:                  dialOnce(ctx, server),
		Option:                  func(c *client.Conn) error { return prepare(server, c) },
		SynchronousEventHandler: t,
	})
	var streamer *replication.BinlogStreamer
	if t.byGTID {
		streamer, err = syncer.StartSyncGTID(start.GTIDs.set.Clone())
	} else {
		streamer, err = syncer.StartSync(mysql.Position{Name: start.File, Pos: uint32(start.Offset)})
	}
	dumping := syncer.LastConnectionID()
	if err == nil {
		_, err = streamer.GetEvent(ctx)
	}
	stopped := ctx.Err()
	cancel()
	syncer.Close()
	if dumping != 0 && (stopped != nil || t.stopped != nil || unreadable(err)) { // or else the connection broke
		server.KillDump(dumping)
	}
	switch {
	case stopped != nil:
		return stopped
	case t.stopped != nil:
		return t.stopped
	case unreadable(err):
		return fmt.Errorf("%w: %s", ErrUnreadable, brief(err))
	default:
		return fmt.Errorf("reading the binlog: %w", err)
	}
}

func flavor(server *conn.Server) string {
	if server.MariaDB {
		return mysql.MariaDBFlavor
	}
	return mysql.MySQLFlavor
}

// dialOnce refuses the second connection, on which the library would KILL the
// first one's id: after a failover that may be a stranger's.
func dialOnce(stream context.Context, server *conn.Server) client.Dialer {
	var dialed atomic.Bool
	return func(ctx context.Context, _, _ string) (net.Conn, error) {
		if dialed.Swap(true) {
			return nil, net.ErrClosed
		}
		c, err := (&net.Dialer{}).DialContext(ctx, server.Network, server.Address)
		if err == nil {
			context.AfterFunc(stream, func() { _ = c.Close() }) // the library closes it too
		}
		return c, err
	}
}

func prepare(server *conn.Server, c *client.Conn) error {
	result, err := c.Execute(server.FingerprintQuery())
	if err != nil {
		return err
	}
	defer result.Close()
	fingerprint, err := result.GetString(0, 0)
	if err != nil {
		return err
	}
	if err := server.CheckFingerprint(fingerprint); err != nil {
		return err
	}
	// We stop reading while the index is away, and the server must not hang up.
	_, err = c.Execute("SET net_write_timeout = 86400")
	return err
}

// unreadable is whether reading from the same place would fail again.
func unreadable(err error) bool {
	if answer, ok := errors.AsType[*mysql.MyError](err); ok {
		return answer.Code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG
	}
	_, undecodable := errors.AsType[*replication.EventError](err)
	return undecodable || strings.HasPrefix(err.Error(), "panic ") || strings.Contains(err.Error(), "failed checksum")
}

// brief leaves out the stack or the event's bytes, which hold users' data.
func brief(err error) string {
	if undecodable, ok := errors.AsType[*replication.EventError](err); ok {
		return fmt.Sprintf("a %s cannot be decoded: %s", undecodable.Header.EventType, undecodable.Err)
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
