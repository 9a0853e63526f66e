package conn

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	// The timeouts end a query on a connection that has gone silent.
	queryTimeout  = 5 * time.Minute
	answerTimeout = 20 * time.Second
)

// Row holds MySQL's text for each column, or nil for NULL. It is valid only
// until the function that was given it returns.
type Row []sql.RawBytes

// Querier streams the rows of a query to visit. A nil error means that every
// row was visited.
type Querier interface {
	Query(ctx context.Context, query string, visit func(Row) error) error
}

type session interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

type view struct{ session }

func (v view) Query(ctx context.Context, query string, visit func(Row) error) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, err := v.QueryContext(ctx, query)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return classify(err)
	}
	row, targets := make(Row, len(columns)), make([]any, len(columns))
	for i := range row {
		targets[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return classify(err)
		}
		if err := visit(row); err != nil {
			cancel() // or closing would read the rest of the rows
			return err
		}
	}
	return classify(rows.Err())
}

// Query implements Querier, in autocommit.
func (s *Server) Query(ctx context.Context, query string, visit func(Row) error) error {
	return view{s.db}.Query(ctx, query, visit)
}

// Consistent runs read's queries against one snapshot.
func (s *Server) Consistent(ctx context.Context, read func(Querier) error) error {
	c, err := s.db.Conn(ctx)
	if err != nil {
		return classify(err)
	}
	defer c.Close()
	exec := func(ctx context.Context, statement string) error {
		ctx, cancel := context.WithTimeout(ctx, answerTimeout)
		defer cancel()
		_, err := c.ExecContext(ctx, statement)
		return classify(err)
	}
	err = exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
	if err == nil {
		err = read(view{c})
	}
	if err == nil {
		err = exec(ctx, "COMMIT")
	}
	if err != nil {
		discard(c) // its next user must not inherit the snapshot
	}
	return err
}

// Rows returns the whole of a small result. NULL reads as "".
func Rows(ctx context.Context, q Querier, query string) (rows [][]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	err = q.Query(ctx, query, func(row Row) error {
		texts := make([]string, len(row))
		for i, cell := range row {
			texts[i] = string(cell)
		}
		rows = append(rows, texts)
		return nil
	})
	return rows, err
}

// ErrNoRow means that a query which should have had a row had none.
var ErrNoRow = errors.New("MySQL returned no row")

// Row returns the first row of a small result.
func (s *Server) Row(ctx context.Context, query string) ([]string, error) {
	rows, err := Rows(ctx, s, query)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%w for %s", ErrNoRow, query)
	}
	return rows[0], nil
}

// ResultTypes returns the name of the type of each column that query selects.
func (s *Server) ResultTypes(ctx context.Context, query string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	rows, err := s.db.QueryContext(ctx, query)
	if err != nil {
		return nil, classify(err)
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = strings.ToLower(t.DatabaseTypeName())
	}
	return names, classify(errors.Join(err, rows.Err()))
}

// Variables returns those of the named global variables that the server has.
func (s *Server) Variables(ctx context.Context, names ...string) (map[string]string, error) {
	rows, err := Rows(ctx, s, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')")
	values := make(map[string]string, len(rows))
	for _, row := range rows {
		values[row[0]] = row[1]
	}
	return values, err
}

// TimeLayout is how MySQL spells a time.
const TimeLayout = "2006-01-02 15:04:05.999999"

// Now reads the server's clock.
func (s *Server) Now(ctx context.Context) (time.Time, error) {
	row, err := s.Row(ctx, "SELECT UTC_TIMESTAMP(6)")
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(TimeLayout, row[0])
}

// Identifier quotes a name.
func Identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Text returns a literal for UTF-8 text. In hex, no byte of it can be read as SQL.
func Text(text string) string { return "_utf8mb4 X'" + hex.EncodeToString([]byte(text)) + "'" }
