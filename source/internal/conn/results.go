package conn

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/tidemark/tidemark/internal/lists"
)

// Rows returns the whole of a small result. NULL reads as "".
func Rows(ctx context.Context, q Querier, query string) (rows [][]string, err error) {
	err = q.queryShort(ctx, query, func(row Row) error {
		rows = append(rows, lists.Map(row, func(cell sql.RawBytes) string { return string(cell) }))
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
func (s *Server) ResultTypes(ctx context.Context, query string) (names []string, err error) {
	err = s.runShort(ctx, query, func(rows *sql.Rows) error {
		types, err := rows.ColumnTypes()
		names = lists.Map(types, func(t *sql.ColumnType) string { return strings.ToLower(t.DatabaseTypeName()) })
		return errors.Join(err, rows.Close())
	})
	return names, err
}

// Records returns the rows of a small result by their columns' names. NULL reads as "".
func (s *Server) Records(ctx context.Context, query string) (records []map[string]string, err error) {
	err = s.runShort(ctx, query, func(rows *sql.Rows) error {
		names, err := rows.Columns()
		if err != nil {
			return err
		}
		return eachRow(func(row Row) error {
			record := make(map[string]string, len(row))
			for i, cell := range row {
				record[names[i]] = string(cell)
			}
			records = append(records, record)
			return nil
		})(rows)
	})
	return records, err
}

// ReadOnly visits the rows of a user's query with its columns' names. The query runs in a transaction that can write nothing.
func (s *Server) ReadOnly(ctx context.Context, query string, visit func(names []string, row Row) error) error {
	return s.borrow(ctx, func(v view) error {
		defer discard(v.conn) // that ends the transaction
		if err := v.exec(ctx, "SET wait_timeout = "+silentClientSeconds, "START TRANSACTION READ ONLY"); err != nil {
			return err
		}
		return v.run(ctx, s.MaxQueryTime+answerTimeout, query, func(rows *sql.Rows) error {
			names, err := rows.Columns()
			if err != nil {
				return err
			}
			return eachRow(func(row Row) error { return visit(names, row) })(rows)
		})
	}, s.Limit.long, s.Limit.busy)
}

// Variables returns those of the named global variables that the server has.
func (s *Server) Variables(ctx context.Context, names ...string) (map[string]string, error) {
	rows, err := Rows(ctx, s, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "', '")+"') AND "+s.guard)
	values := make(map[string]string, len(rows))
	for _, row := range rows {
		values[row[0]] = row[1]
	}
	return values, err
}

// ReplicaStatus returns a record for each replication channel.
func (s *Server) ReplicaStatus(ctx context.Context) ([]map[string]string, error) {
	query := "SHOW REPLICA STATUS"
	if s.MariaDB {
		query = "SHOW ALL SLAVES STATUS"
	}
	records, err := s.Records(ctx, query)
	if Is(err, gomysql.ER_PARSE_ERROR) {
		return s.Records(ctx, "SHOW SLAVE STATUS")
	}
	return records, err
}

// TimeLayout is how MySQL writes a time.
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
