package conn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"
)

const (
	// DefaultMaxQueryTime is the limit on a query of a Config that gives none.
	DefaultMaxQueryTime = 15 * time.Second
	// answerTimeout, beyond the time that the server allows a query, ends one on a connection that has gone silent.
	answerTimeout = 20 * time.Second
	// lockPatience is how long a short query waits out DDL. Planning is made of them, and all indexes wait for that.
	lockPatience = 2 * time.Second
	// silentClientSeconds is how long MySQL holds tables for us if we freeze or are cut off.
	silentClientSeconds = "3"
	// packetOverhead covers what a packet holds besides the statement.
	packetOverhead = 16
)

// Row holds MySQL's text for each column, or nil for NULL. It is valid only
// until the function that was given it returns.
type Row []sql.RawBytes

// Querier streams the rows of a query to visit. A nil error means that every
// row was visited. The connection is held meanwhile, so visit must not query.
type Querier interface {
	Query(ctx context.Context, query string, visit func(Row) error) error
	// Evaluate is Query for SQL that may run into one of the server's limits on a value.
	// It fails with ErrTooManyWarnings unless the warnings show that none did.
	Evaluate(ctx context.Context, query string, visit func(Row) error) error
	// Guard is Server.Guard.
	Guard() string
	// queryShort is Query for a statement that MySQL answers at once.
	queryShort(ctx context.Context, query string, visit func(Row) error) error
}

// view is one session, lent to one caller.
type view struct {
	conn    *sql.Conn
	session *session
}

// borrow lends use a session, once there is room in each of the shares.
func (s *Server) borrow(ctx context.Context, use func(view) error, shares ...slots) error {
	release, err := takeAll(ctx, shares...)
	if err != nil {
		return err
	}
	defer release()
	c, err := s.db.Load().Conn(ctx)
	if err != nil {
		return classify(err)
	}
	defer c.Close()
	v := view{conn: c}
	if err := c.Raw(func(own any) error { v.session = own.(*session); return nil }); err != nil {
		return err
	}
	err = use(v)
	if v.session.running.Load() != nil {
		discard(c)
	}
	return err
}

// run sends a query, and has read take all its rows.
func (v view) run(ctx context.Context, timeout time.Duration, query string, read func(*sql.Rows) error) error {
	// The server would hang up, and its reason can be lost on the way.
	if len(query)+packetOverhead > v.session.maxPacket {
		return fmt.Errorf("%w (%d bytes)", ErrTooLong, v.session.maxPacket)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	v.session.running.Store(&query)
	rows, err := v.conn.QueryContext(ctx, query)
	if err == nil {
		defer rows.Close()
		if err := read(rows); err != nil {
			cancel() // or closing would read the rest of the rows
			return err
		}
		err = rows.Err()
	}
	if _, answered := errors.AsType[*mysql.MySQLError](err); answered || err == nil {
		v.session.running.Store(nil)
	}
	if trippedGuard(err) {
		return v.session.server.explainStray(ctx, v)
	}
	if answer, answered := errors.AsType[*mysql.MySQLError](err); answered {
		answer.Message = v.session.server.Values.Hide(answer.Message, query)
	}
	return classify(err)
}

func eachRow(visit func(Row) error) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		row, targets := make(Row, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		for rows.Next() {
			if err := rows.Scan(targets...); err != nil {
				return err
			}
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	}
}

func (v view) queryShort(ctx context.Context, query string, visit func(Row) error) error {
	return v.run(ctx, answerTimeout, query, eachRow(visit))
}

// Query implements Querier, in autocommit.
func (s *Server) Query(ctx context.Context, query string, visit func(Row) error) error {
	return s.borrow(ctx, func(v view) error { return v.Query(ctx, query, visit) }, s.Limit.long, s.Limit.busy)
}

// QueryColumns is Query for one that selects only columns. The server loses no such value, so its warnings are not asked for.
func (s *Server) QueryColumns(ctx context.Context, query string, visit func(Row) error) error {
	run := func(v view) error { return v.run(ctx, s.MaxQueryTime+answerTimeout, query, eachRow(visit)) }
	return s.borrow(ctx, run, s.Limit.long, s.Limit.busy)
}

// Evaluate implements Querier, in autocommit.
func (s *Server) Evaluate(ctx context.Context, query string, visit func(Row) error) error {
	return s.borrow(ctx, func(v view) error { return v.Evaluate(ctx, query, visit) }, s.Limit.long, s.Limit.busy)
}

func (s *Server) queryShort(ctx context.Context, query string, visit func(Row) error) error {
	return s.runShort(ctx, query, eachRow(visit))
}

// runShort waits out DDL a second at a time, so that others get the connection in between.
func (s *Server) runShort(ctx context.Context, query string, read func(*sql.Rows) error) error {
	for deadline := time.Now().Add(lockPatience); ; {
		var sent time.Time
		err := s.borrow(ctx, func(v view) error {
			sent = time.Now()
			return v.run(ctx, answerTimeout, query, read)
		}, s.Limit.busy)
		// MariaDB answers NOWAIT with the same error, but at once.
		waited := Is(err, gomysql.ER_LOCK_WAIT_TIMEOUT) && time.Since(sent) > 900*time.Millisecond
		if !waited || time.Now().After(deadline) {
			return err
		}
	}
}

// Consistent runs read's queries against one snapshot. The tables that they
// read are held until it returns, so read must wait for nothing else.
func (s *Server) Consistent(ctx context.Context, read func(Querier) error) error {
	begin := []string{"SET wait_timeout = " + silentClientSeconds, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"}
	return s.between(ctx, begin, []string{"COMMIT", "SET wait_timeout = DEFAULT"}, read, s.Limit.long, s.Limit.busy)
}

// between lends read a session that the statements of begin have changed, and that those of end restore.
func (s *Server) between(ctx context.Context, begin, end []string, read func(Querier) error, shares ...slots) error {
	return s.borrow(ctx, func(v view) error {
		err := v.exec(ctx, begin...)
		if err == nil {
			err = read(v)
		}
		if err == nil {
			err = v.exec(ctx, end...)
		}
		if err != nil {
			discard(v.conn) // its next user must not inherit a snapshot or a setting
		}
		return err
	}, shares...)
}

func (v view) exec(ctx context.Context, statements ...string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	for _, statement := range statements {
		if _, err := v.conn.ExecContext(ctx, statement); err != nil {
			return classify(err)
		}
	}
	return nil
}
