package plan

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/watermark"
)

// Poll finds the changed rows of one step by their time.
type Poll struct {
	// Name is the same from one run to the next if the poll's order is.
	Name   string
	Effect *Effect

	scanner Scanner
	// selected is the effect's columns, and then all that documents depend on.
	selected string
}

// PolledRow is valid only while it is being visited.
type PolledRow struct {
	watermark.Row
	// Value is the effect's columns, spelled, or nil if one of them is NULL.
	Value   []byte
	Content conn.Row
}

// Polls returns a poll for each step whose table tells when a row was changed.
func (p *Plan) Polls() []*Poll { return p.polls }

func (p *Plan) addPolls() error {
	for _, s := range p.steps {
		key, scanner := s.key, p.root.scanner
		if s != p.root {
			scanner = p.newScanner(s, s.table.Column(defaultCursorColumn))
			if scanner.column == nil {
				scanner = p.newScanner(s, s.table.Column(p.root.scanner.column.Name))
			}
		}
		fix := "run ALTER TABLE " + s.table.Name.SQL() + " ADD updated_at TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) " +
			"ON UPDATE CURRENT_TIMESTAMP(3), ADD INDEX (updated_at)"
		if denied := s.table.Denied(defaultCursorColumn); denied != nil {
			fix = "run " + s.table.Grant(denied)
		}
		switch {
		case scanner.column == nil && s == p.root:
			return model.Mistake(key+".updated_at", "poll mode needs the time of each row's last change, and %s has none", s.table.Name).
				Fix("name its column here, or %s", fix)
		case scanner.column == nil || len(s.table.Key) == 0:
			p.notice(key, "give it a primary key if it has none, and "+fix, "%s cannot be polled, so its changes wait for the next reconcile", s.table.Name)
			continue
		case scanner.index == "":
			p.notice(key, createIndex(s.table, schema.Key{scanner.column}), "%s has no index on %s alone, so every poll reads the whole table", s.table.Name, scanner.column.Name)
		}
		// A generated column shows the changes to those of its sources that cannot be read.
		content := slices.DeleteFunc(slices.Clone(s.used), func(c *schema.Column) bool { return !s.table.Readable(c) })
		effect := s.ownWatch().New[0]
		p.polls = append(p.polls, &Poll{
			Name:   strings.Join(append([]string{s.key, s.table.Name.SQL(), scanner.column.Name, scanner.zone.name, p.Shape()}, s.table.Key.Names()...), " "),
			Effect: effect, scanner: scanner,
			selected: ", " + strings.Join(append(effect.Columns.Select(s.alias), content.Select(s.alias)...), ", "),
		})
	}
	return nil
}

// Window returns a cursor over the rows that were changed in [from, to).
func (p *Poll) Window(ctx context.Context, from, to time.Time) (watermark.Cursor, error) {
	return p.scanner.window(ctx, from, to)
}

// Open returns the earliest time, on the column's own clock, that a change made
// after now can have.
func (p *Poll) Open(ctx context.Context, now time.Time) (time.Time, error) {
	tick := time.Second
	if _, digits, fractional := strings.Cut(p.scanner.column.Type, "("); fractional {
		for range digits[0] - '0' {
			tick /= 10
		}
	}
	return p.scanner.zone.wall(ctx, p.scanner.server, now.Truncate(tick))
}

// Page visits the rows after the cursor.
func (p *Poll) Page(ctx context.Context, cursor watermark.Cursor, limit int, visit func(PolledRow)) error {
	spelled := []byte{}
	return p.scanner.page(ctx, cursor, limit, p.selected, func(row watermark.Row, cells conn.Row) {
		polled := PolledRow{Row: row, Content: cells}
		var ok bool
		if spelled, ok = p.Effect.Columns.Spell(spelled[:0], cells); ok {
			polled.Value = spelled
		}
		visit(polled)
	})
}
