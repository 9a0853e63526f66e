package plan

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
	"github.com/tidemark/tidemark/source/internal/watch"
)

var (
	joinSeed  = flag.Uint64("join-seed", 1, "chooses the pairs of column types to join")
	joinPairs = flag.Int("join-pairs", 8, "how many pairs of each family to join")
)

// typeFamily is column types that can be joined, and values for all of them. A
// column keeps of each value what it can.
type typeFamily struct {
	name          string
	types, values []string
}

var typeFamilies = []typeFamily{
	{
		"numbers",
		[]string{
			"TINYINT", "INT(5) UNSIGNED ZEROFILL", "BIGINT", "BIGINT UNSIGNED", "DECIMAL(5,2)", "DECIMAL(30,0)", "BIT(8)", "BIT(64)", "YEAR",
			"VARCHAR(30) COLLATE utf8mb4_general_ci", "VARCHAR(30) COLLATE NO_PAD", "CHAR(20) CHARSET utf16", "ENUM('7','1','007','2026','x')",
		},
		[]string{
			"NULL", "0", "1", "7", "26", "55", "127", "255", "2026", "-1", "7.5", "999.99", "1800000000000000001", "1800000000000000002",
			"9223372036854775807", "18446744073709551615", "18446744073709551616", "'007'", "'7 '", "' 7'", "'+7'", "'7.0'", "'7.499'", "'7abc'", "''", "'-0'",
		},
	},
	{
		"text",
		[]string{
			"VARCHAR(9) COLLATE utf8mb4_general_ci", "CHAR(2) COLLATE utf8mb4_general_ci", "VARCHAR(9) COLLATE NO_PAD", "CHAR(3) COLLATE NO_PAD",
			"VARCHAR(9) COLLATE utf8mb4_unicode_ci", "VARCHAR(1) COLLATE utf8mb4_unicode_ci", "VARCHAR(9) COLLATE utf8mb4_bin",
			"VARCHAR(9) CHARSET utf8mb3", "VARCHAR(9) CHARSET latin1", "VARCHAR(9) CHARSET gbk",
			"ENUM('3','a','1','é') COLLATE utf8mb4_general_ci", "ENUM('a','','abc','?') COLLATE utf8mb4_general_ci",
			"ENUM('🍌','?','🍎','a','A') COLLATE utf8mb4_bin", "ENUM('🍎','a') COLLATE utf8mb4_bin", "ENUM('é','?','a') CHARSET latin1",
		},
		[]string{"NULL", "''", "' '", "'a'", "'A'", "'a '", "'ab'", "'abc'", "'abcd'", "'é'", "'e'", "'ß'", "'ss'", "'中'", "'🍎'", "'🍌'", "'?'", "'1'", "'2'", "'3'", "'0'"},
	},
	{
		"dates",
		[]string{"DATE", "DATETIME", "DATETIME(3)", "DATETIME(6)", "TIMESTAMP", "TIMESTAMP(6)"},
		[]string{
			"NULL", "'0000-00-00'", "'2026-00-00'", "'2026-02-30'", "'1000-01-01'", "'2026-06-24'", "'2026-06-24 00:00:00.000001'", "'2026-06-24 10:00:00'",
			"'2026-06-24 10:00:00.4'", "'2026-06-24 23:59:59.9999'", "'2026-06-25'", "'1970-01-01'", "'9999-12-31'",
		},
	},
	{
		"times",
		[]string{"TIME", "TIME(2)", "TIME(6)"},
		[]string{"NULL", "'00:00:00'", "'-00:00:00.004'", "'10:00:00'", "'10:00:00.4'", "'10:00:00.999'", "'10:00:01'", "'-838:59:59'"},
	},
	{
		"bytes",
		[]string{"BINARY(2)", "BINARY(4)", "VARBINARY(2)", "VARBINARY(9)"},
		[]string{"NULL", "''", "X'00'", "'a'", "'a '", "X'6100'", "X'61000000'", "'ab'", "'abcd'", "X'ff'"},
	},
}

// create makes tables with the same rows and a column of each type: plain and
// indexed. For each type there is also one, keyedN, whose key has that type.
func (f typeFamily) create(t *testing.T) Setting {
	t.Helper()
	noPad := "utf8mb4_0900_ai_ci"
	if newSetting(t, "DO 0").Server.MariaDB {
		noPad = "utf8mb4_general_nopad_ci"
	}
	var columns, indexes, keyed string
	for i, declared := range f.types {
		column := fmt.Sprintf("c%d %s", i, strings.Replace(declared, "NO_PAD", noPad, 1))
		columns += ", " + column + " NULL"
		indexes += fmt.Sprintf(", KEY (c%d)", i)
		keyed += fmt.Sprintf("CREATE TABLE keyed%[1]d (id INT UNIQUE, one INT, %[2]s PRIMARY KEY);"+
			"INSERT IGNORE INTO keyed%[1]d SELECT id, one, c%[1]d FROM plain WHERE NOT c%[1]d <=> NULL;", i, column)
	}
	var rows []string
	for id, value := range f.values {
		rows = append(rows, fmt.Sprintf("(%d, 1%s)", id, strings.Repeat(", "+value, len(f.types))))
	}
	return newSetting(t, "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00';"+
		"CREATE TABLE plain (id INT PRIMARY KEY, one INT"+columns+"); CREATE TABLE indexed (id INT PRIMARY KEY, one INT"+columns+indexes+");"+
		"INSERT IGNORE INTO plain VALUES "+strings.Join(rows, ", ")+"; INSERT IGNORE INTO indexed SELECT * FROM plain;"+keyed)
}

// A document depends neither on its batch nor on the indexes that MySQL has, and
// a change to any of its rows leads back to it.
func TestJoinsAgreeAcrossTypes(t *testing.T) {
	for _, f := range typeFamilies {
		t.Run(f.name, func(t *testing.T) {
			setting := f.create(t)
			pairs := rand.New(rand.NewPCG(*joinSeed, 0)).Perm(len(f.types) * len(f.types))
			for _, pair := range pairs[:min(*joinPairs, len(pairs))] {
				own, parents := pair/len(f.types), pair%len(f.types)
				t.Run(f.types[own]+" to "+f.types[parents], func(t *testing.T) { f.checkJoin(t, setting, own, parents) })
			}
		})
	}
}

func (f typeFamily) checkJoin(t *testing.T, setting Setting, own, parents int) {
	join := fmt.Sprintf("c%d: c%d", own, parents)
	keyedChild, keyedParent := fmt.Sprint("keyed", own), fmt.Sprint("keyed", parents)
	var want map[int][]int
	for _, c := range []struct{ parent, child, how string }{
		{"plain", "plain", "join: {" + join + "}"},
		{"indexed", "indexed", "join: {" + join + "}"},
		{keyedParent, "indexed", "join: {" + join + "}"},
		{keyedParent, keyedChild, "join: {" + join + "}"},
		{"indexed", keyedChild, "join: {one: one, " + join + "}"},
		{keyedParent, "plain", "through: {table: indexed, join: {" + join + "}}, join: {id: id}"},
		{"plain", keyedChild, "through: {table: indexed, join: {id: id}}, join: {" + join + "}"},
	} {
		keys := fmt.Sprintf("table: %s, columns: [id], include: {rows: {table: %s, %s, many: true, columns: [id], order_by: id}}", c.parent, c.child, c.how)
		p, err := planOf(t, setting, keys)
		must(t, err)
		ids, children := encodedByID(t, p, p.Root(), p.Root().Table.Key), encodedByID(t, p, p.Find("rows"), p.Find("rows").Table.Key)
		got := joinedRows(t, p, slices.Collect(maps.Values(ids))...)
		if want == nil {
			want = got
		}
		for parent, id := range ids {
			expected := slices.DeleteFunc(slices.Clone(want[parent]), func(child int) bool { _, has := children[child]; return !has })
			alone, found := joinedRows(t, p, id)[parent]
			if _, inBatch := got[parent]; !found || !inBatch || !slices.Equal(got[parent], expected) || !slices.Equal(alone, expected) {
				t.Fatalf("%s\n%s (found: %t, %t) joins %q in a batch, %q alone and %q without indexes",
					keys, f.values[parent], inBatch, found, f.named(got[parent]), f.named(alone), f.named(expected))
			}
			if p.reader.Root.Includes[0].Single() && len(alone) > 1 {
				t.Fatalf("%s\n%s joins %q, though the join counts as unique", keys, f.values[parent], f.named(alone))
			}
		}
		f.checkChanges(t, p, keys, ids, got)
	}
}

// checkChanges follows each effect of a change to each included row.
func (f typeFamily) checkChanges(t *testing.T, p *Plan, keys string, ids map[int]string, joined map[int][]int) {
	s := p.Find("rows")
	if s.Parent.Link && s.Join[0].Own.Name == "id" {
		s = s.Parent
	}
	for _, effect := range p.Watches()[slices.Index(p.Uses, s)].New[:2] {
		values := encodedByID(t, p, s, effect.Columns)
		together := staleIDs(t, p, effect, slices.Collect(maps.Values(values))...)
		for child, value := range values {
			alone := staleIDs(t, p, effect, value)
			for parent, children := range joined {
				if id := ids[parent]; slices.Contains(children, child) && (!slices.Contains(alone, id) || !slices.Contains(together, id)) {
					t.Fatalf("%s\n%s joins %s, but a change to it (%+v) leads to %q, and with others to %q", keys, f.values[child], f.values[parent], effect.Lookup, alone, together)
				}
			}
		}
	}
}

func (f typeFamily) named(ids []int) (values []string) {
	for _, id := range ids {
		values = append(values, f.values[id])
	}
	return values
}

func staleIDs(t *testing.T, p *Plan, effect *watch.Effect, values ...string) []string {
	t.Helper()
	if effect.Lookup == nil {
		return values
	}
	ids, err := p.Resolve(t.Context(), effect.Lookup.With(values), nil, 10_000)
	must(t, err)
	return ids
}

// encodedByID returns the columns' values in the use's table, by the column id.
func encodedByID(t *testing.T, p *Plan, s *watch.Use, columns schema.Key) map[int]string {
	t.Helper()
	values := map[int]string{}
	query := "SELECT id, " + strings.Join(columns.Select("t"), ", ") + " FROM " + s.Table.Name.SQL() + " AS t"
	must(t, p.Server.Query(t.Context(), query, func(row conn.Row) error {
		var id int
		err := json.Unmarshal(row[0], &id)
		if encoded, ok := columns.Encode(nil, row[1:]); ok {
			values[id] = string(encoded)
		}
		return err
	}))
	return values
}

// joinedRows reads documents, and returns the ids of each one's rows by its own.
func joinedRows(t *testing.T, p *Plan, ids ...string) map[int][]int {
	t.Helper()
	documents, err := p.Read(t.Context(), ids)
	must(t, err)
	joined := map[int][]int{}
	for _, document := range documents {
		if document.Body == nil {
			continue
		}
		var parsed struct {
			ID   int
			Rows []struct{ ID int }
		}
		must(t, json.Unmarshal(document.Body, &parsed))
		joined[parsed.ID] = nil
		for _, row := range parsed.Rows {
			joined[parsed.ID] = append(joined[parsed.ID], row.ID)
		}
	}
	return joined
}
