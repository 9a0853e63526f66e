package plan

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/watermark"
)

const defaultCursorColumn = "updated_at"

// Scanner pages through one table by time and key, or by key alone.
type Scanner struct {
	server *conn.Server
	table  *schema.Table
	alias  string
	// column is the table's updated_at, or nil; index is in its order, or "".
	column *schema.Column
	index  string
	zone   Zone
}

func (p *Plan) bindCursors(configured string) error {
	s, key := p.root, p.root.key+".updated_at"
	column := s.table.Column(defaultCursorColumn)
	if configured != "" {
		var err error
		if column, err = s.column(key, configured); err != nil {
			return err
		}
		if !column.TellsTime() {
			return model.Mistake(key, "column %s has type %s", column.Name, column.Type).Fix("name a TIMESTAMP or DATETIME column")
		}
	}
	switch s.scanner = p.newScanner(s, column); {
	case p.Polled: // its needs are greater
	case s.scanner.column == nil:
		p.notice(key, "name a TIMESTAMP or DATETIME column there if it has one", "%s has no updated_at time, so it is scanned by primary key", s.table.Name)
	case s.scanner.index == "":
		p.notice(key, createIndex(s.table, schema.Key{column}), "%s has no index on %s alone, so it is scanned by primary key", s.table.Name, column.Name)
	}
	return nil
}

func (p *Plan) newScanner(s *step, column *schema.Column) Scanner {
	scanner := Scanner{server: p.Server, table: s.table, alias: s.alias, zone: utc}
	if column.TellsTime() {
		scanner.column, scanner.index = column, s.table.OrderedBy(column)
		if column.Zoned() { // its expression is read, which no index holds
			scanner.index = ""
		}
		if column.Kind == schema.Datetime {
			scanner.zone = p.Zone
		}
	}
	return scanner
}

// ScansByTime implements pipeline.Plan.
func (p *Plan) ScansByTime() bool { return p.root.scanner.index != "" }

// Scan implements pipeline.Plan.
func (p *Plan) Scan(ctx context.Context, cursor watermark.Cursor, limit int) ([]watermark.Row, error) {
	rows := make([]watermark.Row, 0, limit)
	err := p.root.scanner.page(ctx, cursor, limit, "", func(row watermark.Row, _ conn.Row) { rows = append(rows, row) })
	return rows, err
}

// page visits the rows after the cursor, with whatever more selects.
func (s Scanner) page(ctx context.Context, cursor watermark.Cursor, limit int, more string, visit func(watermark.Row, conn.Row)) error {
	query, err := s.query(cursor, more)
	if err != nil {
		return err
	}
	key := s.table.Key
	var spelled []byte
	var stamp string
	return s.server.Query(ctx, query+" LIMIT "+strconv.Itoa(limit), func(cells conn.Row) error {
		spelled, _ = key.Spell(spelled[:0], cells[1:])
		if stamp != string(cells[0]) {
			stamp = string(cells[0])
		}
		visit(watermark.Row{Time: stamp, Key: string(spelled)}, cells[1+len(key):])
		return nil
	})
}

func (s Scanner) query(cursor watermark.Cursor, more string) (string, error) {
	order, stamp, index := s.table.Key, "NULL", s.table.KeyIndex
	conditions := []string{"TRUE"}
	if cursor.Phase != watermark.ByKey {
		if s.column == nil {
			return "", fmt.Errorf("%w: %s has no time to scan by", pipeline.ErrReplan, s.table.Name)
		}
		stamp, index = s.column.Of(s.alias), s.index
		order = slices.Insert(slices.Clone(order), 0, s.column)
		conditions = bounds(stamp, cursor)
	}
	descending := cursor.Phase == watermark.Latest
	if after := cursor.After; after != nil {
		literals, err := literalsOf(s.table.Key, after.Key)
		if err != nil {
			return "", err
		}
		compared := s.table.Key
		if after.Time != "" {
			at, err := literalsOf(order[:1], after.Time)
			if err != nil {
				return "", err
			}
			compared, literals = order, append(at, literals...)
		}
		conditions = append(conditions, compared.Beyond(s.alias, literals, descending))
	}
	from := s.table.Name.SQL() + " AS " + s.alias
	if index != "" {
		from += " FORCE INDEX (" + conn.Identifier(index) + ")"
	}
	return "SELECT /* tidemark:scan */ " + stamp + ", " + strings.Join(s.table.Key.Select(s.alias), ", ") + more +
		" FROM " + from + " WHERE " + strings.Join(conditions, " AND ") + " ORDER BY " + order.Order(s.alias, descending), nil
}

func bounds(stamp string, cursor watermark.Cursor) []string {
	if cursor.Phase == watermark.Undated {
		// IS NULL would also match the zero dates of a NOT NULL column.
		return []string{stamp + " <=> NULL"}
	}
	conditions := []string{"TRUE"}
	if !cursor.From.IsZero() {
		conditions = append(conditions, stamp+" >= "+timeLiteral(cursor.From))
	}
	if !cursor.To.IsZero() {
		conditions = append(conditions, stamp+" < "+timeLiteral(cursor.To))
	}
	return conditions
}

// Clock implements pipeline.Plan.
func (p *Plan) Clock(ctx context.Context) (watermark.Clock, error) {
	clock, _, err := ReadClock(ctx, p.Server)
	if err != nil {
		return clock, err
	}
	wall, err := p.root.scanner.zone.wall(ctx, p.Server, clock.Now)
	if !clock.OldestWriter.IsZero() {
		clock.OldestWriter = clock.OldestWriter.Add(wall.Sub(clock.Now))
	}
	clock.Now = wall
	return clock, err
}

// ReadClock reads the server's time in UTC. Open transactions are seen only
// with the PROCESS privilege.
func ReadClock(ctx context.Context, server *conn.Server) (clock watermark.Clock, seesWriters bool, err error) {
	if clock.Now, err = server.Now(ctx); err != nil {
		return clock, false, err
	}
	// InnoDB reports the start in the zone of the server's host.
	row, err := server.Row(ctx, "SELECT CONVERT_TZ(MIN(trx_started), 'SYSTEM', '+00:00') FROM information_schema.INNODB_TRX WHERE trx_rows_modified > 0")
	if conn.Denied(err) {
		return clock, false, nil
	}
	if err == nil && row[0] != "" {
		clock.OldestWriter, err = time.Parse(conn.TimeLayout, row[0])
	}
	return clock, true, err
}

// Window implements pipeline.Plan.
func (p *Plan) Window(ctx context.Context, span pipeline.Span) (watermark.Cursor, error) {
	return p.root.scanner.window(ctx, span.From, span.To.Add(time.Second))
}

// window returns a cursor over every time that the column's clock showed in
// [from, to). Near a daylight-saving change that is a wider range.
func (s Scanner) window(ctx context.Context, from, to time.Time) (watermark.Cursor, error) {
	const longestShift = 2 * time.Hour
	var cursor watermark.Cursor
	for i, instant := range []time.Time{from, to, from.Add(min(longestShift, to.Sub(from))), to.Add(-min(longestShift, to.Sub(from)))} {
		wall, err := s.zone.wall(ctx, s.server, instant)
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
