package statements

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
)

// Random statements found these, and a change to the grammar may draw them no more.
func TestChangesThatArePassedOverEasily(t *testing.T) {
	for name, c := range map[string]struct {
		tables []string
		oracle string
		// The index is brought up to date after each of changes.
		changes []string
	}{
		"a table joined on the parent in a walk down from the top": {
			tables: []string{
				"CREATE TABLE folders (id INT PRIMARY KEY, parent_id INT)", "INSERT INTO folders VALUES (1, NULL), (2, 1)",
				"CREATE TABLE owners (id INT PRIMARY KEY, k INT)", "INSERT INTO owners VALUES (1, 1)",
			},
			oracle: `WITH RECURSIVE down (origin, node, above) AS (SELECT id, id, parent_id FROM folders
				UNION ALL SELECT w.origin, f.id, f.parent_id FROM down w JOIN folders f ON f.parent_id = w.node)
				SELECT t.id AS _id, SUM(o.k) AS total FROM folders t LEFT JOIN down d ON d.origin = t.id LEFT JOIN owners o ON o.id = d.above GROUP BY t.id`,
			changes: []string{"UPDATE owners SET k = 2"},
		},
		"two keys that are one in their collation": {
			tables: []string{
				"CREATE TABLE labels (label VARCHAR(4) COLLATE utf8mb4_general_ci PRIMARY KEY, k INT NOT NULL, owner_id INT)",
				"INSERT INTO labels VALUES ('A', 3, 2), ('01', 1, 2), ('É', 3, 3)",
				"CREATE TABLE links (item_id INT, label VARCHAR(4) COLLATE utf8mb4_general_ci, n INT, PRIMARY KEY (item_id, label))",
				"INSERT INTO links VALUES (4, 'É', 3), (3, '01', 3)",
				"CREATE TABLE notes (id INT PRIMARY KEY, n INT)", "INSERT INTO notes VALUES (3, 3), (4, 3), (5, 5)",
			},
			oracle: `SELECT CONCAT_WS(':', x.item_id, x.label) AS _id, GROUP_CONCAT(l.k ORDER BY l.k) AS ks FROM links x CROSS JOIN notes o
				LEFT JOIN labels l ON x.label = l.label AND l.owner_id = o.n GROUP BY x.item_id, x.label`,
			changes: []string{"UPDATE links SET label = 'é' WHERE item_id = 4"},
		},
		"a prefix in another character set than the index": {
			tables: []string{
				"CREATE TABLE items (id INT PRIMARY KEY, code VARCHAR(4) COLLATE utf8mb4_general_ci, KEY (code))",
				"INSERT INTO items VALUES (1, '1'), (2, '1'), (3, '01'), (4, 'é'), (5, '1')",
				"CREATE TABLE parts (id INT PRIMARY KEY, code VARCHAR(4) COLLATE latin1_swedish_ci)",
			},
			oracle:  "SELECT i.id AS _id, (SELECT COUNT(*) FROM parts p WHERE i.code LIKE CONCAT(p.code, '%')) AS total FROM items i",
			changes: []string{"INSERT INTO parts VALUES (1, 'é')"},
		},
		"SET NULL in a column that narrows a join": {
			tables: []string{
				"CREATE TABLE kinds (id INT PRIMARY KEY)", "INSERT INTO kinds VALUES (1), (2)",
				"CREATE TABLE items (id INT PRIMARY KEY, shop INT, kind INT)", "INSERT INTO items VALUES (1, 7, 1)",
				"CREATE TABLE offers (id INT PRIMARY KEY, shop INT, kind INT, FOREIGN KEY (kind) REFERENCES kinds (id) ON DELETE SET NULL)",
			},
			oracle:  "SELECT i.id AS _id, (SELECT COUNT(*) FROM offers o WHERE o.shop = i.shop AND COALESCE(o.kind, i.kind) = i.kind) AS total FROM items i",
			changes: []string{"INSERT INTO offers VALUES (1, 7, 2)", "DELETE FROM kinds WHERE id = 2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := &run{T: t, tally: newTally()}
			r.connect()
			for _, sql := range c.tables {
				_, err := r.db.ExecContext(t.Context(), sql)
				r.must(err)
			}
			i := r.plan(c.oracle)
			r.must(i.reconcile(t.Context()))
			feed := r.follow()
			for _, change := range c.changes {
				_, err := r.db.ExecContext(t.Context(), change)
				r.must(err)
				for _, stale := range r.take(t.Context(), feed) {
					r.must(i.apply(t.Context(), stale, &cost{read: map[string]bool{}}))
				}
			}
			r.must(i.check(t.Context()))
		})
	}
}

// withTwoSpellings has two links, since MySQL takes a lone row for a constant and then looks nothing up.
func withTwoSpellings(t *testing.T) *run {
	t.Helper()
	r := &run{T: t, tally: newTally()}
	r.connect()
	for _, sql := range []string{
		"CREATE TABLE links (id INT PRIMARY KEY, label VARCHAR(4) COLLATE utf8mb4_general_ci NOT NULL)", "INSERT INTO links VALUES (1, 'É'), (2, 'É')",
		"CREATE TABLE labels (label VARCHAR(4) COLLATE utf8mb4_general_ci PRIMARY KEY)",
		"CREATE TABLE owners (id INT PRIMARY KEY, n INT, code VARCHAR(4) COLLATE utf8mb4_bin, UNIQUE (code))",
		"INSERT INTO labels VALUES ('é'), ('1'), ('2'), ('3'), ('4'), ('5'), ('6'), ('7'), ('8'), ('9')",
		"INSERT INTO owners SELECT ORD(label), 1, label FROM labels",
	} {
		_, err := r.db.ExecContext(t.Context(), sql)
		r.must(err)
	}
	return r
}

func TestJoinsThatCannotKeepASpellingAreRefused(t *testing.T) {
	r := withTwoSpellings(t)
	const owners = "(SELECT code AS label, n FROM owners) o"
	for sql, fix := range map[string]string{
		"SELECT x.id AS _id, o.n FROM labels l JOIN links x USING (label) LEFT JOIN " + owners + " USING (label)":                "write that join with ON",
		"SELECT x.id AS _id, o.n FROM labels l NATURAL JOIN " + owners + " JOIN links x ON x.label = l.label":                    "write that join with ON",
		"SELECT id AS _id FROM owners WHERE code IN (SELECT * FROM (SELECT l.label FROM labels l JOIN links x USING (label)) d)": "name the subquery's columns",
	} {
		if _, err := r.source.Plan(t.Context(), "random", model.Definition{Select: sql}); err == nil || !strings.Contains(err.Error(), fix) {
			t.Errorf("%s: got %v, want %q", sql, err, fix)
		}
	}
	// With nothing tied to the label, MySQL has no other spelling to take.
	i := r.plan("SELECT l.label AS _id, o.n FROM labels l JOIN " + owners + " USING (label)")
	r.must(i.reconcile(t.Context()))
	r.must(i.check(t.Context()))
}

// MySQL 8.4 may look owners up by the link's 'É' in place of the label's 'é', so the oracle joins in another way.
func TestTextIsComparedAsItsOwnRowSpellsIt(t *testing.T) {
	const tied = " FROM links x JOIN labels l ON l.label = x.label "
	const joining, n = "SELECT x.id AS _id, o.n" + tied + "LEFT JOIN owners o ON ", "SELECT x.id AS _id, (SELECT MAX(n) FROM owners) AS n"
	for name, sql := range map[string]string{
		"<=>":           joining + "o.code <=> l.label",
		"brackets":      joining + "(o.code) = (l.label)",
		"rows":          joining + "(l.label, 1) = (o.code, 1)",
		"a list of one": joining + "o.code IN (l.label)",
		"BETWEEN":       joining + "o.code BETWEEN l.label AND l.label",
		"NOT":           joining + "NOT (o.code <> l.label)",
		"IN":            n + tied + "WHERE l.label IN (SELECT code FROM owners)",
		"NOT NOT IN":    n + tied + "WHERE NOT (l.label NOT IN (SELECT code FROM owners))",
		"IN a tied column": `SELECT x.id AS _id, MAX(o.n) AS n FROM links x, owners o
			WHERE o.code IN (SELECT l.label FROM labels l WHERE l.label = x.label) GROUP BY x.id`,
		"a table": "SELECT x.id AS _id, o.n FROM links x JOIN labels l ON l.label = x.label LEFT JOIN owners o ON o.code = l.label",
		"a derived table": `SELECT x.id AS _id, o.n FROM links x JOIN labels l ON l.label = x.label
			LEFT JOIN (SELECT code, MIN(n) AS n FROM owners GROUP BY code) o ON l.label = o.code`,
	} {
		t.Run(name, func(t *testing.T) {
			r := withTwoSpellings(t)
			i := r.plan(sql)
			i.Oracle = "SELECT x.id AS _id, n FROM links x, owners WHERE code = 'é'"
			r.must(i.reconcile(t.Context()))
			r.must(i.check(t.Context()))
			// With a minimal image, the lookup starts from the row's key and joins all three tables.
			feed := r.follow()
			_, err := r.minimal.ExecContext(t.Context(), "UPDATE owners SET n = 2")
			r.must(err)
			for _, stale := range r.take(t.Context(), feed) {
				r.must(i.apply(t.Context(), stale, &cost{read: map[string]bool{}}))
			}
			r.must(i.check(t.Context()))
		})
	}
}

// plan adds an index whose statement is its own oracle.
func (r *run) plan(sql string) *index {
	text, err := json.Marshal(map[string]string{"select": sql})
	r.must(err)
	var definition model.Definition
	r.must(json.Unmarshal(text, &definition))
	i := r.newIndex(randomsql.Index{Oracle: sql}, 1)
	i.plan, err = r.source.Plan(r.Context(), "random", definition.ForNewIndex())
	r.must(err)
	r.indexes = append(r.indexes, i)
	return i
}
