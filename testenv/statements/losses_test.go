package statements

import (
	"encoding/json"
	"testing"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/testenv/internal/randomsql"
)

// Random statements found these, and a change to the grammar may draw them no more.
func TestChangesThatArePassedOverEasily(t *testing.T) {
	for name, c := range map[string]struct {
		tables         []string
		oracle, change string
	}{
		"a table joined on the parent in a walk down from the top": {
			tables: []string{
				"CREATE TABLE folders (id INT PRIMARY KEY, parent_id INT)", "INSERT INTO folders VALUES (1, NULL), (2, 1)",
				"CREATE TABLE owners (id INT PRIMARY KEY, k INT)", "INSERT INTO owners VALUES (1, 1)",
			},
			oracle: `WITH RECURSIVE down (origin, node, above) AS (SELECT id, id, parent_id FROM folders
				UNION ALL SELECT w.origin, f.id, f.parent_id FROM down w JOIN folders f ON f.parent_id = w.node)
				SELECT t.id AS _id, SUM(o.k) AS total FROM folders t LEFT JOIN down d ON d.origin = t.id LEFT JOIN owners o ON o.id = d.above GROUP BY t.id`,
			change: "UPDATE owners SET k = 2",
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
			change: "UPDATE links SET label = 'é' WHERE item_id = 4",
		},
		"a prefix in another character set than the index": {
			tables: []string{
				"CREATE TABLE items (id INT PRIMARY KEY, code VARCHAR(4) COLLATE utf8mb4_general_ci, KEY (code))",
				"INSERT INTO items VALUES (1, '1'), (2, '1'), (3, '01'), (4, 'é'), (5, '1')",
				"CREATE TABLE parts (id INT PRIMARY KEY, code VARCHAR(4) COLLATE latin1_swedish_ci)",
			},
			oracle: "SELECT i.id AS _id, (SELECT COUNT(*) FROM parts p WHERE i.code LIKE CONCAT(p.code, '%')) AS total FROM items i",
			change: "INSERT INTO parts VALUES (1, 'é')",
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
			_, err := r.db.ExecContext(t.Context(), c.change)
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
	i.plan, err = r.source.Plan(r.Context(), "random", definition)
	r.must(err)
	r.indexes = append(r.indexes, i)
	return i
}
