package watch

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/hiddenkey"
	"github.com/tidemark/tidemark/source/internal/scan"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/watermark"
)

// Poll finds the changed rows of one use by their time.
type Poll struct {
	// Name is the same from one run to the next if the poll's order is.
	Name   string
	Effect *Effect
	// Former, unless it is nil, takes the same values, and finds the documents that a row had under other ids.
	Former *Effect

	scanner scan.Scanner
	// selected is the effect's columns, and then all that documents depend on.
	selected string
}

// PolledRow is valid only while it is being visited.
type PolledRow struct {
	watermark.Row
	// Value is the effect's columns, encoded, or nil if one of them is NULL.
	Value   []byte
	Content conn.Row
}

// Polls returns a poll for each use whose table tells when a row was changed. shape is the plan's.
func (g *Graph) Polls(shape string) (polls []*Poll) {
	for _, u := range g.Uses {
		scanner := u.Scanner
		if scanner.Column == nil || len(u.Table.Key) == 0 {
			continue
		}
		// A generated column shows the changes to those of its sources that cannot be read.
		content := slices.DeleteFunc(slices.Clone(u.Used), func(c *schema.Column) bool { return !u.Table.Readable(c) })
		effect := g.ownWatch(u).New[0]
		if effect.Image { // its steps read only the key
			effect = u.byColumns(u.Table.Key, u.Table.Key)
		}
		effect.Origin = g.originOf(u.Table, effect)
		polls = append(polls, &Poll{
			Name:   strings.Join(append([]string{u.Key, u.Table.Name.SQL(), scanner.Column.Name, scanner.Zone.Name, shape}, u.Table.Key.Names()...), " "),
			Effect: effect, Former: g.formerIDs(u), scanner: scanner,
			selected: ", " + strings.Join(append(effect.Columns.Select(scanner.Alias), content.Select(scanner.Alias)...), ", "),
		})
	}
	return polls
}

// A poll sees only the id that a row has now. Where ids have more than a unique key, the index is asked for the others by that key.

// HidesFormerIDs reports whether a root can get another id, and its documents show no key to find the old one by.
func (g *Graph) HidesFormerIDs() bool {
	return g.UniqueInID != nil && g.Root().held(g.UniqueInID, g.UniqueInID, matchOwnValue) == nil
}

// KeepOwnKeys has each document keep that key hidden, and returns what gives it.
func (g *Graph) KeepOwnKeys() *hiddenkey.Reader {
	g.keys = &hiddenkey.Reader{RootKey: g.IDs.Key, Own: &hiddenkey.Parent{Table: g.Root().Table, Columns: g.UniqueInID}}
	return g.keys
}

func (g *Graph) formerIDs(u *Use) *Effect {
	if u != g.Root() || g.UniqueInID == nil {
		return nil
	}
	held := u.held(g.UniqueInID, g.UniqueInID, matchOwnValue)
	if g.keys != nil {
		held = searchWatch(g.keys.Own).Old[0]
	}
	if held == nil {
		return nil
	}
	return &Effect{Columns: g.IDs.Key, KeySearch: held.KeySearch, Origin: g.originOf(u.Table, held), Reformat: func(encoded string) string {
		own := hiddenkey.PartOf(g.IDs.Key, g.UniqueInID, encoded)
		if held.Reformat != nil {
			return held.Reformat(own)
		}
		return own
	}}
}

// Window returns a cursor over the rows that were changed in [from, to).
func (p *Poll) Window(ctx context.Context, from, to time.Time) (watermark.Cursor, error) {
	return p.scanner.Window(ctx, from, to)
}

// Open returns the earliest time, on the column's own clock, that a change made
// after now can have.
func (p *Poll) Open(ctx context.Context, now time.Time) (time.Time, error) {
	return p.scanner.Earliest(ctx, now)
}

// Page visits the rows after the cursor.
func (p *Poll) Page(ctx context.Context, cursor watermark.Cursor, limit int, visit func(PolledRow)) error {
	encoded := []byte{}
	return p.scanner.Page(ctx, cursor, limit, p.selected, func(row watermark.Row, cells conn.Row) {
		polled := PolledRow{Row: row, Content: cells}
		var ok bool
		encoded, ok = p.Effect.Columns.Encode(encoded[:0], cells)
		if ok {
			polled.Value = encoded
		}
		visit(polled)
	})
}
