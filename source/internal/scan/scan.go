// Package scan pages through the keys of one table.
package scan

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/zone"
	"github.com/tidemark/tidemark/watermark"
)

// Scanner pages through one table by time and key, or by key alone.
type Scanner struct {
	server *conn.Server
	table  *schema.Table
	Alias  string
	// Column is the table's updated_at, or nil. Index is in its order, or "".
	Column *schema.Column
	Index  string
	Zone   zone.Zone
}

// New returns a scanner by column, whose DATETIMEs are in z, or by key alone if column tells no time.
func New(server *conn.Server, table *schema.Table, column *schema.Column, z zone.Zone) Scanner {
	scanner := Scanner{server: server, table: table, Alias: conn.Identifier(table.Name.Table), Zone: zone.UTC}
	if column.TellsTime() {
		scanner.Column, scanner.Index = column, table.OrderedBy(column)
		if column.Zoned() { // its expression is read, which no index holds
			scanner.Index = ""
		}
		if column.Kind == schema.Datetime {
			scanner.Zone = z
		}
	}
	return scanner
}

// Page visits the rows after the cursor, with whatever more selects.
func (s Scanner) Page(ctx context.Context, cursor watermark.Cursor, limit int, more string, visit func(watermark.Row, conn.Row)) error {
	query, err := s.query(cursor, more)
	if err != nil {
		return err
	}
	key := s.table.Key
	var encoded []byte
	var stamp string
	run := s.server.Query
	if more == "" {
		run = s.server.QueryColumns
	}
	return run(ctx, query+" LIMIT "+strconv.Itoa(limit), func(cells conn.Row) error {
		encoded, _ = key.Encode(encoded[:0], cells[1:])
		if stamp != string(cells[0]) {
			stamp = string(cells[0])
		}
		visit(watermark.Row{Time: stamp, Key: string(encoded)}, cells[1+len(key):])
		return nil
	})
}

func (s Scanner) query(cursor watermark.Cursor, more string) (string, error) {
	order, stamp, index := s.table.Key, "NULL", s.table.KeyIndex
	conditions := []string{"TRUE"}
	if cursor.Phase != watermark.ByKey {
		if s.Column == nil {
			return "", fmt.Errorf("%w: %s has no time to scan by", model.ErrReplan, s.table.Name)
		}
		stamp, index = s.Column.Of(s.Alias), s.Index
		order = slices.Insert(slices.Clone(order), 0, s.Column)
		conditions = bounds(stamp, cursor)
	}
	descending := cursor.Phase == watermark.Latest
	if after := cursor.After; after != nil {
		literals, err := Literals(s.table.Key, after.Key)
		if err != nil {
			return "", err
		}
		compared := s.table.Key
		if after.Time != "" {
			at, err := Literals(order[:1], after.Time)
			if err != nil {
				return "", err
			}
			compared, literals = order, append(at, literals...)
		}
		conditions = append(conditions, compared.Beyond(s.Alias, literals, descending))
	}
	if through := cursor.Through; through != nil {
		literals, err := Literals(s.table.Key, through.Key)
		if err != nil {
			return "", err
		}
		conditions = append(conditions, "NOT ("+s.table.Key.Beyond(s.Alias, literals, false)+")")
	}
	from := s.table.Name.SQL() + " AS " + s.Alias
	if index != "" {
		from += " FORCE INDEX (" + conn.Identifier(index) + ")"
	}
	return "SELECT /* tidemark:scan */ " + stamp + ", " + strings.Join(s.table.Key.Select(s.Alias), ", ") + more +
		" FROM " + from + " WHERE " + strings.Join(append(conditions, s.server.Guard()), " AND ") + " ORDER BY " + order.Order(s.Alias, descending), nil
}

func bounds(stamp string, cursor watermark.Cursor) []string {
	if cursor.Phase == watermark.Undated {
		// IS NULL would also match the zero dates of a NOT NULL column.
		return []string{stamp + " <=> NULL"}
	}
	conditions := []string{"TRUE"}
	if !cursor.From.IsZero() {
		conditions = append(conditions, stamp+" >= "+zone.Literal(cursor.From))
	}
	if !cursor.To.IsZero() {
		conditions = append(conditions, stamp+" < "+zone.Literal(cursor.To))
	}
	return conditions
}

// Clock reads the time as the column counts it.
func (s Scanner) Clock(ctx context.Context) (watermark.Clock, error) {
	clock, _, err := ReadClock(ctx, s.server)
	if err != nil {
		return clock, err
	}
	wall, err := s.Zone.Wall(ctx, s.server, clock.Now)
	if !clock.OldestWriter.IsZero() {
		clock.OldestWriter = clock.OldestWriter.Add(wall.Sub(clock.Now))
	}
	clock.Now = wall
	return clock, err
}

// Earliest returns the earliest time, on the column's own clock, that a change made after now can have.
func (s Scanner) Earliest(ctx context.Context, now time.Time) (time.Time, error) {
	tick := time.Second
	if _, digits, fractional := strings.Cut(s.Column.Type, "("); fractional {
		for range digits[0] - '0' {
			tick /= 10
		}
	}
	return s.Zone.Wall(ctx, s.server, now.Truncate(tick))
}

// ReadClock reads the server's time in UTC. Open transactions are seen only
// with the PROCESS privilege.
func ReadClock(ctx context.Context, server *conn.Server) (clock watermark.Clock, seesWriters bool, err error) {
	if clock.Now, err = server.Now(ctx); err != nil {
		return clock, false, err
	}
	// InnoDB reports the start in the zone of the server's host.
	row, err := server.Row(ctx, "SELECT CONVERT_TZ(MIN(trx_started), 'SYSTEM', '+00:00') FROM information_schema.INNODB_TRX WHERE trx_rows_modified > 0 AND "+server.Guard())
	if conn.Denied(err) {
		return clock, false, nil
	}
	if err == nil && row[0] != "" {
		clock.OldestWriter, err = time.Parse(conn.TimeLayout, row[0])
	}
	return clock, true, err
}

// Window returns a cursor over every time that the column's clock showed in
// [from, to). Near a daylight-saving change that is a wider range.
func (s Scanner) Window(ctx context.Context, from, to time.Time) (watermark.Cursor, error) {
	const longestShift = 2 * time.Hour
	var cursor watermark.Cursor
	for i, instant := range []time.Time{from, to, from.Add(min(longestShift, to.Sub(from))), to.Add(-min(longestShift, to.Sub(from)))} {
		wall, err := s.Zone.Wall(ctx, s.server, instant)
		if err != nil {
			return cursor, err
		}
		offset := wall.Sub(instant)
		if i == 0 || from.Add(offset).Before(cursor.From) {
			cursor.From = from.Add(offset).UTC()
		}
		if i == 0 || to.Add(offset).After(cursor.To) {
			cursor.To = to.Add(offset).UTC()
		}
	}
	cursor.Phase = watermark.Window
	return cursor, nil
}

// Literals returns a stored cursor's key as SQL.
func Literals(key schema.Key, encoded string) ([]string, error) {
	literals := key.Literals(encoded)
	if literals == nil {
		return nil, &model.FatalError{Err: fmt.Errorf("a stored cursor stands at %q, which is not a value of (%s); cancel its job",
			encoded, strings.Join(key.Names(), ", "))}
	}
	return literals, nil
}
