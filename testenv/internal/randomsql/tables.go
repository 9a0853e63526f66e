// Package randomsql makes seeded random SELECTs over six small tables, and changes to
// those tables. It shares no code with the product: what a statement gives in MySQL
// is what its index must hold. So each has one result, whichever plan MySQL chooses.
package randomsql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// kind is a column's type and collation. Of two kinds of text, MySQL compares in the later.
type kind int

const (
	number kind = iota
	latin
	folded
	exact
	instant
	list
)

// The values are few, so that joins find partners. The times are far from the present.
var (
	texts  = []string{"'a'", "'A'", "'é'", "'É'", "'1'", "'01'", "'2'"}
	values = map[kind][]string{
		number: {"1", "2", "3", "4", "5"}, latin: texts, folded: texts, exact: texts,
		instant: {"'2001-02-03 04:05:06'", "'2201-02-03 04:05:06'"}, list: {"''", "'1'", "'2,3'", "'4,1,5'"},
	}
	types = map[kind]string{
		number: "INT", latin: "VARCHAR(4) COLLATE latin1_swedish_ci", folded: "VARCHAR(4) COLLATE utf8mb4_general_ci",
		exact: "VARCHAR(4) COLLATE utf8mb4_bin", instant: "DATETIME", list: "VARCHAR(9) COLLATE utf8mb4_general_ci",
	}
)

type table struct {
	name    string
	columns []column
	// keyed counts the columns at the start that are the primary key.
	keyed       int
	constraints string
	// parents are the tables whose changes can cascade to it.
	parents []string
}

func required(name string, k kind) column { return column{name: name, kind: k, required: true} }
func optional(name string, k kind) column { return column{name: name, kind: k} }

// Parents come first.
var tables = []table{
	{name: "owners", keyed: 1, columns: []column{required("id", number), required("k", number), optional("n", number), optional("code", exact)}},
	{name: "labels", keyed: 1, columns: []column{required("label", folded), required("k", number), optional("owner_id", number), optional("due", instant)}},
	{
		name: "items", keyed: 1, parents: []string{"owners"},
		columns:     []column{required("id", number), optional("owner_id", number), optional("n", number), optional("code", folded), optional("sizes", list)},
		constraints: ", KEY (code), FOREIGN KEY (owner_id) REFERENCES owners (id) ON DELETE SET NULL ON UPDATE CASCADE",
	},
	{
		name: "parts", keyed: 1, parents: []string{"items", "owners"},
		columns:     []column{required("id", number), optional("item_id", number), required("k", number), optional("code", latin), optional("due", instant)},
		constraints: ", KEY (k), FOREIGN KEY (item_id) REFERENCES items (id) ON DELETE CASCADE ON UPDATE SET NULL",
	},
	{
		name: "links", keyed: 2, parents: []string{"labels"},
		columns:     []column{required("item_id", number), required("label", folded), optional("n", number)},
		constraints: ", FOREIGN KEY (label) REFERENCES labels (label) ON DELETE CASCADE ON UPDATE CASCADE",
	},
	{name: "notes", columns: []column{optional("item_id", number), required("n", number), optional("code", exact), optional("sizes", list)}},
}

// Generator makes statements and changes. The same seed and calls give the same ones.
type Generator struct {
	random *rand.Rand
	// names counts the aliases and other names so far, and changes the changes.
	names, changes int
	views          []query
	// ddl has what the statements so far need and Create has not run.
	ddl []string
	// draft is the statement or view that is being written.
	draft *draft
}

// New returns the generator of a seed.
func New(seed uint64) *Generator {
	g := &Generator{random: rand.New(rand.NewPCG(seed, 0))}
	for _, t := range tables {
		definitions := each(t.columns, func(c column) string {
			if c.required {
				return c.name + " " + types[c.kind] + " NOT NULL"
			}
			return c.name + " " + types[c.kind]
		})
		if t.keyed > 0 {
			definitions += ", PRIMARY KEY (" + each(t.columns[:t.keyed], nameOf) + ")"
		}
		g.ddl = append(g.ddl, fmt.Sprintf("CREATE TABLE %s (%s%s)", t.name, definitions, t.constraints))
	}
	for _, t := range tables {
		rows := make([]string, 6)
		for i := range rows {
			rows[i] = "(" + each(t.columns, g.value) + ")"
		}
		g.ddl = append(g.ddl, "INSERT IGNORE INTO "+t.name+" VALUES "+strings.Join(rows, ", "))
	}
	return g
}

// Create makes the tables, their rows and the views of the indexes so far, and returns its SQL.
func (g *Generator) Create(ctx context.Context, db *sql.DB) ([]string, error) {
	ddl := g.ddl
	g.ddl = nil
	for _, statement := range ddl {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return nil, fmt.Errorf("%s: %w", statement, err)
		}
	}
	return ddl, nil
}

// cascadeToDuplicate is an error of MySQL that IGNORE does not ignore.
const cascadeToDuplicate = 1761

// Change is a change to one row, and whatever cascades from that.
type Change struct{ Table, SQL string }

// Change changes a row of the table whose turn it is.
func (g *Generator) Change(ctx context.Context, db *sql.DB) (Change, error) {
	// A table takes no change while it and the one that it refers to are empty. The next then has its turn.
	const triesOnOneTable = 200
	turn := g.changes
	g.changes++
	for try := 0; ; try++ {
		t := tables[(turn+try/triesOnOneTable)%len(tables)]
		change := Change{t.name, g.write(t)}
		result, err := db.ExecContext(ctx, change.SQL)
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
func (g *Generator) write(t table) string {
	oneRow := fmt.Sprintf(" ORDER BY CRC32(CONCAT_WS(%d, %s)) LIMIT 1", g.random.IntN(1000), each(t.columns, nameOf))
	switch c, roll := oneOf(g, t.columns...), g.random.IntN(100); {
	case roll < 15:
		return "DELETE FROM " + t.name + oneRow
	case roll < 30 || roll < 50 && t.keyed > 0:
		return "INSERT IGNORE INTO " + t.name + " VALUES (" + each(t.columns, g.value) + ")"
	case c.text() && g.chance(30):
		return fmt.Sprintf("UPDATE IGNORE %s SET %s = %s(%[2]s)", t.name, c.name, oneOf(g, "UPPER", "LOWER")) + oneRow
	default:
		return "UPDATE IGNORE " + t.name + " SET " + c.name + " = " + g.value(c) + oneRow
	}
}

func (g *Generator) value(c column) string {
	if !c.required && g.chance(15) {
		return "NULL"
	}
	return oneOf(g, values[c.kind]...)
}

func (g *Generator) chance(percent int) bool { return g.random.IntN(100) < percent }

func (g *Generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func oneOf[T any](g *Generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func only[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

// each spells the columns as a list.
func each(columns []column, spell func(column) string) string {
	spelled := make([]string, len(columns))
	for i, c := range columns {
		spelled[i] = spell(c)
	}
	return strings.Join(spelled, ", ")
}
