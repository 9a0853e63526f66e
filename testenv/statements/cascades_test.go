package statements

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/tidemark/tidemark/internal/bookkeeping"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
)

const cascading = " ON DELETE CASCADE ON UPDATE CASCADE"

// Parents come first. A region's code is text, and all else is a number.
var cascadeTables = []struct{ name, columns, definition string }{
	{"region", "code", "code VARCHAR(4) COLLATE utf8mb4_general_ci PRIMARY KEY"},
	{"shop", "code no", "code VARCHAR(4) COLLATE utf8mb4_general_ci, no INT, PRIMARY KEY (code, no), FOREIGN KEY (code) REFERENCES region (code)" + cascading},
	{"tag", "id", "id INT PRIMARY KEY"},
	{"badge", "id", "id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES tag (id)" + cascading},
	{"folder", "id parent_id tag_id", "id INT PRIMARY KEY, parent_id INT, tag_id INT, FOREIGN KEY (parent_id) REFERENCES folder (id) ON DELETE CASCADE, " +
		"FOREIGN KEY (tag_id) REFERENCES tag (id)" + cascading},
	{"item", "id code no folder_id", "id INT PRIMARY KEY, code VARCHAR(4) COLLATE utf8mb4_general_ci, no INT, folder_id INT, " +
		"FOREIGN KEY (code, no) REFERENCES shop (code, no)" + cascading + ", FOREIGN KEY (folder_id) REFERENCES folder (id) ON DELETE SET NULL ON UPDATE CASCADE"},
	{"remark", "id item_id badge_id folder_id", "id INT PRIMARY KEY, item_id INT, badge_id INT, folder_id INT, KEY (item_id), " +
		"FOREIGN KEY (badge_id) REFERENCES badge (id)" + cascading + ", FOREIGN KEY (folder_id) REFERENCES folder (id) ON DELETE SET NULL ON UPDATE SET NULL"},
}

// searched never need a reconcile.
var searched = []string{
	"SELECT id AS _id, 1 AS f FROM item",
	"SELECT id AS _id, 1 AS f FROM folder",
	"SELECT id AS _id, 1 AS f FROM badge",
	"SELECT id AS _id, 1 AS f FROM remark",
	"SELECT id AS _id, badge_id + 0 AS f FROM remark WHERE badge_id > 2",
	"SELECT id AS _id, 1 AS f FROM remark WHERE badge_id < 3",
	"SELECT id AS _id, UPPER(code) AS f, folder_id + 0 AS g FROM item",
	"SELECT id AS _id, 1 AS f FROM item WHERE code > 'a' AND folder_id IS NOT NULL",
	"SELECT i.id AS _id, (SELECT COUNT(*) FROM remark r WHERE r.item_id = i.id) AS f FROM item i",
	"SELECT i.id AS _id, (SELECT COUNT(*) FROM remark r WHERE r.item_id = i.id AND r.folder_id IS NULL) AS f FROM item i",
	"SELECT i.id AS _id, COUNT(r.id) AS f FROM item i LEFT JOIN remark r ON r.item_id = i.id AND r.folder_id IS NULL GROUP BY i.id",
	"SELECT i.id AS _id, COUNT(*) AS f FROM item i JOIN remark r ON r.item_id = i.id WHERE r.badge_id < 4 GROUP BY i.id",
	"SELECT i.id AS _id, SUM(f.tag_id) AS f FROM item i LEFT JOIN remark r ON r.item_id = i.id JOIN folder f ON f.id = r.folder_id GROUP BY i.id",
	"SELECT i.id AS _id, f.parent_id + 0 AS f FROM item i LEFT JOIN folder f ON f.id = i.folder_id",
	"SELECT i.id AS _id, 1 AS f FROM item i WHERE EXISTS (SELECT 1 FROM remark r WHERE r.item_id = i.id)",
	"SELECT d.id AS _id, d.n AS f FROM (SELECT i.id, (SELECT SUM(badge_id) FROM remark WHERE item_id = i.id) AS n FROM item i) d",
	"SELECT i.id AS _id, (SELECT COUNT(*) FROM remark r WHERE r.badge_id = i.no) AS f FROM item i",
}

// admitting can gain a document by a cascade, which no search would find.
var admitting = []string{
	"SELECT id AS _id, 1 AS f FROM item WHERE folder_id IS NULL",
	"SELECT id AS _id, 1 AS f FROM remark WHERE COALESCE(folder_id, 9) > 4",
	"SELECT d.id AS _id, 1 AS f FROM (SELECT id, folder_id FROM item) d WHERE d.folder_id IS NULL",
	"SELECT i.id AS _id, 1 AS f FROM item i WHERE NOT EXISTS (SELECT 1 FROM remark r WHERE r.item_id = i.id)",
	"SELECT i.id AS _id, 1 AS f FROM item i WHERE NOT EXISTS (SELECT 1 FROM remark r WHERE r.item_id = i.no)",
	"SELECT i.id AS _id, 1 AS f FROM item i LEFT JOIN remark r ON r.item_id = i.id WHERE r.id IS NULL",
	"SELECT i.id AS _id, 1 AS f FROM item i LEFT JOIN remark r ON r.id = i.id WHERE COALESCE(r.item_id, 9) > 4",
	"SELECT i.id AS _id, 1 AS f FROM item i LEFT JOIN remark r ON r.item_id = i.id GROUP BY i.id HAVING COUNT(r.id) = 0",
	"SELECT i.id AS _id, 1 AS f FROM item i LEFT JOIN remark r ON r.id = i.id GROUP BY i.id HAVING MAX(r.id) IS NULL",
	"SELECT d.id AS _id, 1 AS f FROM (SELECT i.id, (SELECT COUNT(*) FROM remark WHERE item_id = i.id) AS n FROM item i) d WHERE d.n = 0",
	"SELECT d.id AS _id, 1 AS f FROM (SELECT i.id, (SELECT COUNT(*) FROM remark WHERE id = i.id) AS n FROM item i) d WHERE d.n = 0",
}

// filteredOutside have the filter, which can admit, in the definition's where.
var filteredOutside = []randomsql.Index{
	{Definition: `{"table": "item", "columns": ["id"], "where": "folder_id IS NULL"}`, Oracle: "SELECT id AS _id, id FROM item WHERE folder_id IS NULL"},
	{Definition: `{"table": "remark", "columns": ["id"], "where": "folder_id IS NULL"}`, Oracle: "SELECT id AS _id, id FROM remark WHERE folder_id IS NULL"},
	{
		Definition: `{"table": "item", "columns": ["id"], "where": "NOT EXISTS (SELECT 1 FROM remark r WHERE r.item_id = item.id)"}`,
		Oracle:     "SELECT id AS _id, id FROM item WHERE NOT EXISTS (SELECT 1 FROM remark r WHERE r.item_id = item.id)",
	},
	{
		Definition: `{"select": "SELECT id, folder_id FROM item", "columns": ["id"], "where": "folder_id IS NULL"}`,
		Oracle:     "SELECT id AS _id, id FROM item WHERE folder_id IS NULL",
	},
}

// rareCascades are transactions that chance seldom draws.
var rareCascades = []string{
	// A row comes before the one that it refers to.
	"INSERT INTO tag VALUES (9); SET foreign_key_checks = 0; INSERT INTO remark VALUES (9, NULL, 9, NULL); SET foreign_key_checks = 1",
	"INSERT INTO badge VALUES (9)",
	"DELETE FROM tag WHERE id = 9",
	// SET NULL brings in a row that was rejected when it came.
	"INSERT INTO folder VALUES (9, NULL, NULL); INSERT INTO item VALUES (9, NULL, NULL, NULL)",
	"INSERT INTO remark VALUES (9, 9, NULL, 9)",
	"DELETE FROM folder WHERE id = 9",
}

// Here nearly every delete and change of a key cascades, through several tables. As in
// TestRandomStatements, what a transaction names is read only after the next has committed.
func TestRandomCascades(t *testing.T) {
	t.Parallel()
	const cascadeRounds = 30
	r := &run{T: t, tally: newTally(), seed: *firstSeed}
	r.connect()
	for _, table := range cascadeTables {
		_, err := r.db.ExecContext(t.Context(), "CREATE TABLE "+table.name+" ("+table.definition+")")
		r.must(err)
	}
	var all []randomsql.Index
	for _, sql := range slices.Concat(searched, admitting) {
		definition, err := json.Marshal(map[string]string{"select": sql})
		r.must(err)
		all = append(all, randomsql.Index{Definition: string(definition), Oracle: sql})
	}
	r.load(append(all, filteredOutside...))
	feed, writer := r.follow(), cascadeWriter{r, rand.New(rand.NewPCG(r.seed, 0))}
	check := func() {
		for _, i := range r.indexes {
			r.try(i, func() error { return errors.Join(i.check(t.Context()), i.hasItsKeys(t.Context())) })
		}
	}
	for _, transaction := range rareCascades {
		writer.commit(strings.Split(transaction, "; "))
		r.applyCascades(r.take(t.Context(), feed))
		check()
	}
	for round := range cascadeRounds {
		r.latest = nil
		// An import is read on time, so that the rows which it refers to can come after that.
		writer.fill(round%10 == 5)
		r.applyCascades(r.take(t.Context(), feed))
		writer.transact()
		waiting := r.take(t.Context(), feed)
		writer.transact()
		r.applyCascades(waiting)
		r.applyCascades(r.take(t.Context(), feed))
		check()
	}
}

func (r *run) applyCascades(taken []model.Stale) {
	for at, stale := range taken {
		i, spent := r.indexes[at], cost{read: map[string]bool{}}
		r.try(i, func() error {
			err := i.apply(r.Context(), stale, &spent)
			if i.number <= len(searched) && spent.reconciled != "" {
				return errors.New("it was reconciled, because " + spent.reconciled)
			}
			return err
		})
	}
}

// hasItsKeys requires what verify does of the bookkeeping field.
func (i *index) hasItsKeys(ctx context.Context) error {
	ids := slices.Collect(maps.Keys(i.held))
	documents, err := i.plan.Read(ctx, ids)
	for at, document := range documents {
		_, held := bookkeeping.Detach(i.bodies[ids[at]])
		if _, wanted := bookkeeping.Detach(document.Body); !held.Covers(wanted) {
			return fmt.Errorf("stale: %s lacks a hidden key of %s", i.bodies[ids[at]], document.Body)
		}
	}
	return err
}

// cascadeWriter changes cascadeTables.
type cascadeWriter struct {
	*run
	random *rand.Rand
}

func (w cascadeWriter) value(column string) string {
	switch {
	case column == "code":
		return []string{"'a'", "'A'", "'é'", "'E'", "'z'"}[w.random.IntN(5)]
	case strings.HasSuffix(column, "_id") && w.random.IntN(6) == 0:
		return "NULL"
	}
	return fmt.Sprint(1 + w.random.IntN(4))
}

// fill makes up for what the deletes take. An import leaves rows that refer to none.
func (w cascadeWriter) fill(importing bool) {
	statements := []string{fmt.Sprint("SET foreign_key_checks = ", !importing)}
	for _, table := range cascadeTables {
		rows := make([]string, 4)
		for at := range rows {
			values := strings.Fields(table.columns)
			for place, column := range values {
				values[place] = w.value(column)
			}
			rows[at] = "(" + strings.Join(values, ", ") + ")"
		}
		statements = append(statements, "INSERT IGNORE INTO "+table.name+" VALUES "+strings.Join(rows, ", "))
	}
	w.commit(append(statements, "SET foreign_key_checks = 1"))
}

func (w cascadeWriter) transact() {
	statements := make([]string, 3)
	for at := range statements {
		table := cascadeTables[w.random.IntN(len(cascadeTables))]
		columns := strings.Fields(table.columns)
		column, oneRow := columns[w.random.IntN(len(columns))], fmt.Sprintf(" ORDER BY CRC32(CONCAT(%d, %s)) LIMIT 1", w.random.IntN(1000), columns[0])
		statements[at] = "UPDATE IGNORE " + table.name + " SET " + column + " = " + w.value(column) + oneRow
		if w.random.IntN(5) < 2 {
			statements[at] = "DELETE FROM " + table.name + oneRow
		}
	}
	w.commit(statements)
}

func (w cascadeWriter) commit(statements []string) {
	// IGNORE does not ignore a cascade that would make a duplicate.
	const cascadeToDuplicate = 1761
	tx, err := w.db.BeginTx(w.Context(), nil)
	w.must(err)
	for _, statement := range statements {
		_, err := tx.ExecContext(w.Context(), statement)
		if refused, ok := errors.AsType[*mysql.MySQLError](err); !ok || refused.Number != cascadeToDuplicate {
			w.must(err)
		}
	}
	w.must(tx.Commit())
	w.latest = append(w.latest, append(statements, "COMMIT")...)
}
