package conn

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/model"
)

// driverConn is what database/sql uses of the driver's connections.
type driverConn interface {
	driver.Conn
	driver.QueryerContext
	driver.ExecerContext
	driver.SessionResetter
	driver.Validator
}

// session is a connection that counts against the Limit.
type session struct {
	driverConn
	server *Server
	id     string
	// maxPacket is the size from which the server refuses a statement.
	maxPacket int
	// maxWarnings is how many of a statement's warnings the server lists.
	maxWarnings int
	// running is the statement whose answer has not been read to its end, or nil.
	running atomic.Pointer[string]
	closed  sync.Once
}

func (s *session) Close() error {
	err := s.driverConn.Close()
	s.closed.Do(func() {
		if statement := s.running.Load(); statement != nil {
			s.server.kill(s.id, *statement)
		}
		s.server.Limit.open.free()
	})
	return err
}

// dial opens a session. The caller counts as busy.
func (s *Server) dial(ctx context.Context) (*session, error) {
	if err := s.Limit.makeRoom(ctx); err != nil {
		return nil, err
	}
	c, err := s.connector.Connect(ctx)
	if err != nil {
		s.Limit.open.free()
		return nil, err
	}
	return &session{driverConn: c.(driverConn), server: s}, nil
}

// pinned makes sessions on the server, and on no other.
type pinned struct{ server *Server }

func (p pinned) Driver() driver.Driver { return p.server.connector.Driver() }

func (p pinned) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	c, err := p.server.dial(ctx)
	if Is(err, gomysql.ER_ACCESS_DENIED_ERROR) { // Open has signed in
		return nil, model.Rotated("mysql", err)
	} else if err != nil {
		return nil, err
	}
	if err := c.prepare(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (s *session) prepare(ctx context.Context) error {
	if err := s.server.checkServer(ctx, s); err != nil {
		return err
	}
	for _, statement := range []string{s.server.sessionSettings(), "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"} {
		if _, err := s.ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	// A packet that fits in the first buffer is never refused.
	facts, err := ask(ctx, s, "SELECT CONCAT(CONNECTION_ID(), ' ', GREATEST(@@max_allowed_packet, @@net_buffer_length), ' ', @@max_error_count)")
	if err == nil {
		_, err = fmt.Sscan(facts, &s.id, &s.maxPacket, &s.maxWarnings)
	}
	return err
}
