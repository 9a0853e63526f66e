// Package randomsql makes seeded random SELECTs over seven small tables, and changes to
// those tables. It shares no code with the product: what a statement gives in MySQL
// is what its index must hold. So each has one result, whichever plan MySQL chooses.
package randomsql

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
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
	path
	array
)

// The values are few, so that joins find partners. The times are far from the present.
var (
	texts  = []string{"'a'", "'A'", "'é'", "'É'", "'1'", "'01'", "'2'"}
	values = map[kind][]string{
		number: {"1", "2", "3", "4", "5"}, latin: texts, folded: texts, exact: texts,
		instant: {"'2001-02-03 04:05:06'", "'2201-02-03 04:05:06'"}, list: {"''", "'1'", "'2,3'", "'4,1,5'"},
		path: {"'1'", "'1/2'", "'1/2/3'", "'a'", "'A/4'", "'_/5'"}, array: {"'[]'", "'[1]'", "'[2, 3]'", `'[4, "1", 5]'`},
	}
	types = map[kind]string{
		number: "INT", latin: "VARCHAR(4) COLLATE latin1_swedish_ci", folded: "VARCHAR(4) COLLATE utf8mb4_general_ci",
		exact: "VARCHAR(4) COLLATE utf8mb4_bin", instant: "DATETIME", list: "VARCHAR(9) COLLATE utf8mb4_general_ci",
		path: "VARCHAR(9) COLLATE utf8mb4_general_ci", array: "JSON",
	}
)

type table struct {
	name    string
	columns []column
	// keyed counts the columns at the start that are the primary key.
	keyed       int
	constraints string
	// treeConstraints are foreign keys to folders. Half of the seeds have them.
	treeConstraints string
	// parents are the tables whose changes can cascade to it.
	parents []string
}

func required(name string, k kind) column { return column{name: name, kind: k, required: true} }
func optional(name string, k kind) column { return column{name: name, kind: k} }

// folders is a tree, until a change closes a loop in it.
var folders = table{
	name: "folders", keyed: 1,
	columns:         []column{required("id", number), optional("parent_id", number), required("k", number), optional("trail", path)},
	treeConstraints: ", FOREIGN KEY (parent_id) REFERENCES folders (id) ON DELETE CASCADE",
}

// Parents come first.
var tables = []table{
	folders,
	{name: "owners", keyed: 1, columns: []column{required("id", number), required("k", number), optional("n", number), optional("facts", array), optional("code", exact)}},
	{name: "labels", keyed: 1, columns: []column{required("label", folded), required("k", number), optional("owner_id", number), optional("prefix", path), optional("due", instant)}},
	{
		name: "items", keyed: 1, parents: []string{"owners", "folders"},
		columns: []column{
			required("id", number), optional("owner_id", number), optional("folder_id", number), optional("n", number),
			optional("code", folded), optional("place", path), optional("traits", array), optional("sizes", list),
		},
		treeConstraints: ", FOREIGN KEY (folder_id) REFERENCES folders (id) ON DELETE CASCADE ON UPDATE CASCADE",
		constraints:     ", KEY (code), FOREIGN KEY (owner_id) REFERENCES owners (id) ON DELETE SET NULL ON UPDATE CASCADE",
	},
	{
		name: "parts", keyed: 1, parents: []string{"items", "owners", "folders"},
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
	// aside is for draws that must not change those from random.
	random, aside *rand.Rand
	// names counts the aliases and other names so far, and turns the transactions.
	names, turns int
	views        []query
	// ddl has what the statements so far need and Create has not run.
	ddl []string
	// draft is the statement or view that is being written.
	draft *draft
}

// New returns the generator of a seed.
func New(seed uint64) *Generator {
	g := &Generator{random: rand.New(rand.NewPCG(seed, 0)), aside: rand.New(rand.NewPCG(seed, 1))}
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
		definitions += t.constraints
		if seed%2 == 0 {
			definitions += t.treeConstraints
		}
		g.ddl = append(g.ddl, fmt.Sprintf("CREATE TABLE %s (%s)", t.name, definitions))
	}
	g.ddl = append(g.ddl, "CREATE FUNCTION halved (n DECIMAL(20, 4)) RETURNS INT DETERMINISTIC NO SQL RETURN COALESCE(n DIV 2, 1)")
	g.ddl = append(g.ddl, "INSERT INTO folders VALUES "+g.tree())
	for _, t := range tables[1:] {
		rows := make([]string, 6)
		for i := range rows {
			rows[i] = "(" + each(t.columns, g.value) + ")"
		}
		g.ddl = append(g.ddl, "INSERT IGNORE INTO "+t.name+" VALUES "+strings.Join(rows, ", "))
	}
	return g
}

// tree returns a row of folders for each number. Most are below the one before, so that the tree is deep.
func (g *Generator) tree() string {
	var rows []string
	above := []string{"NULL"}
	for _, at := range g.random.Perm(len(values[number])) {
		id, parent := values[number][at], oneOf(g, above[len(above)-1], oneOf(g, above...))
		rows, above = append(rows, "("+id+", "+parent+", "+each(folders.columns[2:], g.value)+")"), append(above, id)
	}
	return strings.Join(rows, ", ")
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
