package plan

import (
	"regexp"
	"testing"
)

func TestEachTableSaysWhatAChangeCosts(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE item (id INT PRIMARY KEY, brand_id INT, node_id INT, price INT, tags VARCHAR(20), code VARCHAR(9) COLLATE utf8mb4_general_ci, KEY (node_id), KEY (code));
		CREATE TABLE brand (id INT PRIMARY KEY, low INT, high INT, code VARCHAR(9) COLLATE utf8mb4_bin UNIQUE);
		CREATE TABLE node (id INT PRIMARY KEY, up INT);
		CREATE TABLE note (id INT PRIMARY KEY, item_id INT)`)
	counted := func(rows string) string {
		return selecting("SELECT item.id, COUNT(*) AS n FROM item JOIN " + rows + " GROUP BY item.id")
	}
	const walk = "(WITH RECURSIVE w AS (SELECT id FROM node WHERE up IS NULL UNION SELECT n.id FROM w JOIN node n ON n.up = w.id) SELECT id FROM w) w"
	for keys, want := range map[string]string{
		"table: item":                                                    `item is the root: each row is a document; a change costs a read by key$`,
		counted("node ON node.id = node_id"):                             `node.id = item.node_id; a change costs a read by key$`,
		counted("brand ON brand.id = brand_id"):                          "a scan of \\w+.item, which CREATE INDEX .* \\(`brand_id`\\) would spare$",
		counted("note ON item_id = item.id"):                             "a scan of \\w+.note, which CREATE INDEX .* \\(`item_id`\\) would spare$",
		counted("brand ON brand.code = item.code"):                       `a scan of \w+.item, which no index on a column would spare$`,
		counted("brand ON price BETWEEN low AND high"):                   "a scan of \\w+.item, which CREATE INDEX .* \\(`price`\\) would spare$",
		counted("brand ON node_id BETWEEN low AND high"):                 `a read by key$`,
		counted("brand ON FIND_IN_SET(brand.id, tags)"):                  `a scan of \w+.item, which no index on a column would spare$`,
		counted(walk + " ON w.id = node_id"):                             "through any levels of node \\(up to id\\); a change costs a scan of \\w+.node, which CREATE INDEX .* \\(`up`\\) would spare$",
		counted("(SELECT id FROM node LIMIT 2) few ON few.id = node_id"): `node (has no path to the documents, so a change costs a reconcile: \w|is in every document)`,
	} {
		p, err := planOf(t, setting, keys)
		must(t, err)
		all := p.Dependencies()
		if got := all[len(all)-1].String(); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s\n got %s\nwant %s", keys, got, want)
		}
	}
}
