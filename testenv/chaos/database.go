package chaos

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/testenv"
)

// database is one MySQL server, under the name that mysql.servers has for it.
type database struct {
	*testenv.MySQL
	name string
	db   *sql.DB
	// busy is held by the fault that has the server.
	busy sync.Mutex
	// outages rises as the server goes down and again when it is back.
	outages atomic.Int64
}

func (s *database) down() bool { return s.outages.Load()%2 == 1 }

// attempt runs one transaction. If a fault broke it, it may or may not have been committed,
// and broken is returned once the server is up.
func (s *database) attempt(ctx context.Context, statements []string, rollBack bool) (rows int64, broken bool, err error) {
	outages := s.outages.Load()
	if rows, err = s.commit(ctx, statements, rollBack); err == nil {
		return rows, false, nil
	}
	const deadlock = 1213 // with DDL
	var refusal *mysql.MySQLError
	if excused := outages%2 == 1 || outages != s.outages.Load() || errors.As(err, &refusal) && refusal.Number == deadlock; !excused {
		return 0, false, fmt.Errorf("writing to %s: %w", s.name, err)
	}
	for err = nil; err == nil && s.down(); {
		err = sleep(ctx, 50*time.Millisecond)
	}
	return 0, true, err
}

// commit returns the rows known to have changed, not counting cascades.
func (s *database) commit(ctx context.Context, statements []string, rollBack bool) (rows int64, err error) {
	tx, err := s.db.BeginTx(ctx, nil)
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
