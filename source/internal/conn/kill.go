package conn

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// MySQL notices that a client has gone only when it next writes to it. Until
// then the thread runs on, holds its locks and counts as a connection. So a
// connection that is closed in mid-command is also killed, as any user may do
// to their own.

const (
	killTimeout = 2 * time.Second
	// activityLength is how much of a statement is compared. All begin with as much ASCII.
	activityLength = 18
)

// KillDump ends the thread of a binlog dump whose connection has been closed.
func (s *Server) KillDump(id uint32) { s.kill(fmt.Sprint(id), "Binlog Dump") }

// kill returns once the thread has gone, or could not be ended in time.
func (s *Server) kill(id, activity string) {
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	if err := s.tryKill(ctx, id, activity[:min(len(activity), activityLength)]); err != nil {
		s.Limit.log.Debug("cannot end an abandoned MySQL thread; it will end by itself", "thread", id, "error", err)
	}
}

func (s *Server) tryKill(ctx context.Context, id, activity string) (err error) {
	if err := s.Limit.killer.take(ctx); err != nil {
		return err
	}
	defer s.Limit.killer.free()
	c, err := s.connector.Connect(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	// After a failover or a restart the id may be another's, so both the server
	// and what the thread is doing must match.
	if err := s.checkServer(ctx, c); err != nil {
		return err
	}
	look := "SELECT COALESCE(MAX(COALESCE(LEFT(INFO, 64), COMMAND)), '') FROM information_schema.PROCESSLIST WHERE ID = " + id +
		" AND USER = " + Text(s.User)
	doing, err := ask(ctx, c, look)
	if err != nil || !strings.HasPrefix(doing, activity) {
		return err
	}
	if _, err := c.(driver.ExecerContext).ExecContext(ctx, "KILL "+id, nil); err != nil && !Is(err, mysql.ER_NO_SUCH_THREAD) {
		return err
	}
	for pause := time.Millisecond; ; pause *= 2 {
		if doing, err = ask(ctx, c, look); err != nil || doing == "" {
			return err
		}
		time.Sleep(min(pause, 50*time.Millisecond))
	}
}
