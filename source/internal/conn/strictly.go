package conn

import (
	"context"
	"errors"
)

// ErrWarned comes after every row was visited.
var ErrWarned = errors.New("MySQL gave a warning")

// Strictly runs a query that reads no rows of a table, and so does not queue behind those that do.
// It has the override's settings, and fails with ErrWarned on any warning.
func (s *Server) Strictly(ctx context.Context, o Override, query string, visit func(Row) error) error {
	var begin, end []string
	if o.Needed() {
		begin, end = []string{"SET " + o.set}, []string{"SET " + o.reset}
	}
	return s.borrow(ctx, func(v view) error {
		err := v.exec(ctx, begin...)
		if err == nil {
			err = v.strictly(ctx, query, visit)
		}
		if restoring := v.exec(ctx, end...); restoring != nil {
			discard(v.conn) // its next user must not inherit a setting
			return errors.Join(err, restoring)
		}
		return err
	}, s.Limit.busy)
}

func (v view) strictly(ctx context.Context, query string, visit func(Row) error) error {
	if err := v.queryShort(ctx, query, visit); err != nil {
		return err
	}
	// With max_error_count at 0 the list is empty, but the count is not.
	count, err := Rows(ctx, v, "SHOW COUNT(*) WARNINGS")
	if err == nil && count[0][0] != "0" {
		return ErrWarned
	}
	return err
}
