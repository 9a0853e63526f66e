package randomsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/go-sql-driver/mysql"
)

// cascadeToDuplicate is an error of MySQL that IGNORE does not ignore.
const cascadeToDuplicate = 1761

// Change is a change to one row, and whatever cascades from that.
type Change struct{ Table, SQL string }

// Round is some transactions, with no time between them for an index to catch up.
type Round struct {
	// Sizes has the number of changes in each transaction.
	Sizes []int
	// Minimal is set if they are to be logged with binlog_row_image=MINIMAL.
	Minimal bool
	// focus is a number that the changed rows mostly hold, so that they often join each other.
	focus string
}

// Round returns another round. Half are one change alone, since no other can then cover for it.
func (g *Generator) Round() Round {
	round := Round{Sizes: []int{1}, Minimal: g.chance(20)}
	if g.chance(50) {
		round.Sizes, round.focus = oneOf(g, []int{2}, []int{3}, []int{4}, []int{1, 1}, []int{1, 2}, []int{1, 1, 1}), oneOf(g, values[number]...)
	}
	return round
}

// Transact commits one of the round's transactions. Its first change is to the table whose turn it is.
func (g *Generator) Transact(ctx context.Context, db *sql.DB, round Round, size int) ([]Change, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	g.turns++
	changes, turn := make([]Change, size), g.turns
	for at := range changes {
		if changes[at], err = g.change(ctx, tx, turn, round.focus); err != nil {
			return nil, errors.Join(err, tx.Rollback())
		}
		turn = g.random.IntN(len(tables))
	}
	return changes, tx.Commit()
}

func (g *Generator) change(ctx context.Context, tx *sql.Tx, turn int, focus string) (Change, error) {
	// A table takes no change while it and the one that it refers to are empty. The next then has its turn.
	const triesOnOneTable = 200
	for try := 0; ; try++ {
		t := tables[(turn+try/triesOnOneTable)%len(tables)]
		change := Change{t.name, g.write(t, focus)}
		result, err := tx.ExecContext(ctx, change.SQL)
		if refused, ok := errors.AsType[*mysql.MySQLError](err); ok && refused.Number == cascadeToDuplicate {
			continue
		} else if err != nil {
			return change, fmt.Errorf("%s: %w", change.SQL, err)
		}
		if rows, err := result.RowsAffected(); err != nil || rows > 0 {
			return change, err
		}
	}
}

// write returns a statement that may change nothing. Keys turn many inserts away, so they are the likelier.
func (g *Generator) write(t table, focus string) string {
	order := fmt.Sprintf("CRC32(CONCAT_WS(%d, %s))", g.random.IntN(1000), each(t.columns, nameOf))
	if focus != "" {
		order = focus + " IN (" + each(ofKind(t.columns, number), nameOf) + ") IS NOT TRUE, " + order
	}
	oneRow := " ORDER BY " + order + " LIMIT 1"
	switch c, roll := oneOf(g, t.columns...), g.random.IntN(100); {
	case roll < 15:
		return "DELETE FROM " + t.name + oneRow
	case roll < 30 || roll < 50 && t.keyed > 0:
		return "INSERT IGNORE INTO " + t.name + " VALUES (" + each(t.columns, g.value) + ")"
	case c.text() && g.chance(30):
		return fmt.Sprintf("UPDATE IGNORE %s SET %s = %s(%[2]s)", t.name, c.name, oneOf(g, "UPPER", "LOWER")) + oneRow
	case g.chance(20):
		other := oneOf(g, t.columns...)
		return "UPDATE IGNORE " + t.name + " SET " + c.name + " = " + g.value(c) + ", " + other.name + " = " + g.value(other) + oneRow
	default:
		return "UPDATE IGNORE " + t.name + " SET " + c.name + " = " + g.value(c) + oneRow
	}
}
