package chaos

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/testenv"
)

// The longest that the application waits for a lock, in seconds. Its own sessions never compete for one,
// so only Tidemark can make them wait. DDL does wait for a read, which may be frozen for 3 s.
const writerLockWait, ddlLockWait = 1, 6

// database is what mysql.servers has under one name: a server, or a primary and its replica.
type database struct {
	name    string
	primary atomic.Pointer[instance]
	// links are Tidemark's addresses for it. They follow the primary.
	links  links
	report *report

	// busy is held by the fault that has the database, and guards replica.
	busy    sync.Mutex
	replica *instance
	// outages rises as it stops taking writes and again when it takes them.
	outages atomic.Int64
}

// instance is one mysqld.
type instance struct {
	*testenv.MySQL
	// admin has no default database. db is the application's.
	admin, db *sql.DB
}

func (n *instance) exec(ctx context.Context, statements string) error {
	if _, err := n.admin.ExecContext(ctx, statements); err != nil {
		return fmt.Errorf("%s: %w", statements, err)
	}
	return nil
}

func (s *database) db() *sql.DB { return s.primary.Load().db }

// only keeps an index's definition to this database.
func (s *database) only(definition string) string {
	if s.name == "" {
		return definition
	}
	return "{servers: [" + s.name + "], " + strings.TrimPrefix(definition, "{")
}

func (s *database) down() bool { return s.outages.Load()%2 == 1 }

// attempt runs one transaction. If that failed, it may or may not have been committed,
// and broken is returned once the server is up.
func (s *database) attempt(ctx context.Context, statements []string, rollBack bool) (rows int64, broken bool, err error) {
	outages := s.outages.Load()
	rows, err = s.commit(ctx, statements, rollBack)
	s.report.transactions.Add(1)
	switch {
	case err == nil:
		return rows, false, nil
	case outages%2 == 1 || outages != s.outages.Load():
		s.report.brokenByOutages.Add(1)
	case !s.blameTidemark(err):
		return 0, false, fmt.Errorf("writing to %s: %w", s.name, err)
	}
	for err = nil; err == nil && s.down(); {
		err = sleep(ctx, 50*time.Millisecond)
	}
	return 0, true, err
}

// blameTidemark reports an error if it is about a lock.
func (s *database) blameTidemark(err error) bool {
	const lockWaitTimeout, deadlock = 1205, 1213
	refusal, ok := errors.AsType[*mysql.MySQLError](err)
	ok = ok && (refusal.Number == lockWaitTimeout || refusal.Number == deadlock)
	if ok {
		s.report.violation(hindered, 1, fmt.Sprintf("%s: %v", s.name, err))
	}
	return ok
}

// define runs DDL. The caller keeps the server up, and the tables' writer between two transactions.
func (s *database) define(ctx context.Context, ddl string) error {
	for {
		began := time.Now()
		_, err := s.db().ExecContext(ctx, fmt.Sprintf("SET lock_wait_timeout = %d; %s; SET lock_wait_timeout = %d", ddlLockWait, ddl, writerLockWait))
		s.report.noteDDL(time.Since(began))
		if err == nil || !s.blameTidemark(fmt.Errorf("%.100s: %w", ddl, err)) {
			return err
		}
	}
}

// checkRowLocks finds the waits that were too short for an error. A restart clears the server's count.
func (s *database) checkRowLocks(ctx context.Context) error {
	var name string
	var waits int
	err := s.db().QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_waits'").Scan(&name, &waits)
	if waits > 0 {
		s.report.violation(hindered, waits, fmt.Sprintf("%s: %d waits for a row's lock", s.name, waits))
	}
	return err
}

// commit returns the rows known to have changed, not counting cascades.
func (s *database) commit(ctx context.Context, statements []string, rollBack bool) (rows int64, err error) {
	tx, err := s.db().BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	for _, statement := range statements {
		var changed int64
		result, err := tx.ExecContext(ctx, statement)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		if err != nil {
			return 0, errors.Join(fmt.Errorf("%.100s: %w", statement, err), tx.Rollback())
		}
		rows += changed
	}
	if rollBack {
		return 0, tx.Rollback()
	}
	if err := tx.Commit(); err != nil {
		return 0, err
	}
	return rows, nil
}
