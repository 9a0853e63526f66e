package conn

import (
	"context"
	"errors"
	"fmt"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

const (
	errGroupNotOnline = 3796
	errGroupWait      = 3797
)

// The answers of a Group Replication member or a Galera node that lacks some of its group's transactions.
var (
	ErrOutOfGroup  = errors.New("the member is cut off from its group")
	ErrBehindGroup = errors.New("the member has yet to apply transactions of its group")
)

// LongestGroupWait is the most that AwaitGroup and AwaitGalera may be given.
const LongestGroupWait = answerTimeout / 2

// AwaitGroup returns once a Group Replication member has applied all that its group had
// committed. It needs no privilege, unlike the tables of performance_schema, and holds no lock.
func (s *Server) AwaitGroup(ctx context.Context, within time.Duration) error {
	return s.borrow(ctx, func(v view) error {
		// The server ends the wait after wait_timeout.
		err := v.exec(ctx, fmt.Sprintf("SET group_replication_consistency = 'BEFORE', wait_timeout = %d", int(within.Seconds())))
		if err != nil {
			return err
		}
		_, err = Rows(ctx, v, "SELECT group_replication_get_write_concurrency() FROM DUAL WHERE "+s.guard)
		if resetErr := v.exec(ctx, "SET group_replication_consistency = DEFAULT, wait_timeout = DEFAULT"); resetErr != nil {
			discard(v.conn) // its next user must not inherit the settings
			return errors.Join(err, resetErr)
		}
		switch {
		case Is(err, errGroupNotOnline, gomysql.ER_CANT_INITIALIZE_UDF):
			return ErrOutOfGroup
		case Is(err, errGroupWait):
			return ErrBehindGroup
		}
		return err
	}, s.Limit.long, s.Limit.busy)
}

// AwaitGalera is AwaitGroup for a Galera node.
func (s *Server) AwaitGalera(ctx context.Context, within time.Duration) error {
	ready, err := s.Row(ctx, "SHOW GLOBAL STATUS WHERE Variable_name = 'wsrep_ready' AND "+s.guard)
	if err != nil {
		return err
	}
	if ready[1] != "ON" {
		return ErrOutOfGroup
	}
	return s.borrow(ctx, func(v view) error {
		err := v.run(ctx, within, "SET STATEMENT wsrep_sync_wait = 1 FOR SELECT 1 FROM DUAL WHERE "+s.guard, eachRow(func(Row) error { return nil }))
		if Is(err, gomysql.ER_LOCK_WAIT_TIMEOUT) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return ErrBehindGroup
		}
		return err
	}, s.Limit.long, s.Limit.busy)
}
