package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestWhatIsTestedOfARow(t *testing.T) {
	setting := newSetting(t, `CREATE TABLE p (id INT PRIMARY KEY, n INT, ends DATETIME, KEY (ends));
		CREATE TABLE c (id INT PRIMARY KEY, p INT, n INT, m INT, word VARCHAR(9), kind ENUM('a', 'b'), flag BIT, made YEAR, facts JSON,
			twice INT AS (2 * n) VIRTUAL, other INT, KEY (p), FOREIGN KEY (other) REFERENCES p (id) ON DELETE SET NULL);
		CREATE VIEW plain AS SELECT id, p, n AS renamed FROM c`)
	joined := func(rest string) string { return selecting("SELECT p.id FROM p " + rest) }
	left := func(rest string) string { return joined("LEFT JOIN c ON c.p = p.id " + rest) }
	root := func(keys string) string { return "table: c, no_columns: true, " + keys }
	// Each is of table c: the columns of its conditions, those of its values, and the others that are whole besides id and p.
	for keys, want := range map[string]string{
		root("where: n = 1"): "n||",
		root("where: n AND (word LIKE 'a%' OR m IS NULL)"):                                     "n word m||",
		root("where: n = 1, computed: {v: {sql: n}}"):                                          "n||n",
		root("computed: {v: {sql: 'IF(n > 0, m, 0)'}}"):                                        "|n|m",
		root("computed: {v: {sql: 'FLOOR(n / 10) * m'}}"):                                      "|n|m",
		root("computed: {v: {sql: n * 2}}"):                                                    "",
		root("computed: {v: {sql: n > 0}, w: {sql: n + 1}}"):                                   "",
		root("where: n / 2"):                                                                   "",
		root("where: kind = 'a' AND NOT flag AND made > 2000"):                                 "kind flag made||",
		root("where: kind = 1"):                                                                "",
		root("where: kind = '1'"):                                                              "",
		root("where: kind > 'a'"):                                                              "",
		root("where: made = 24"):                                                               "",
		root("where: twice > 0"):                                                               "",
		root("where: CRC32(word) > 0"):                                                         "",
		root("where: \"JSON_EXTRACT(facts, '$.a') = 1 -- why\""):                               "facts||",
		root("computed: {v: {sql: other > 0}}"):                                                "",
		root("where: 'n IN (SELECT n FROM p)'"):                                                "",
		left("AND c.n IS NULL"):                                                                "n||",
		left("WHERE c.n = 1"):                                                                  "n||",
		left("WHERE c.n IS NULL"):                                                              "|n|",
		left("WHERE COALESCE(c.n, 0) < 4"):                                                     "|n|",
		left("WHERE c.n = 1 OR p.n = 1"):                                                       "|n|",
		left("WHERE c.n = 1 OR p.ends > NOW()"):                                                "|n|",
		left("WHERE c.n > p.n"):                                                                "",
		left("LEFT JOIN p q ON q.id = c.p AND c.n = 1"):                                        "|n|",
		joined("WHERE NOT EXISTS (SELECT 1 FROM c WHERE c.p = p.id AND n BETWEEN 1 AND 2)"):    "n||",
		joined("JOIN plain v ON v.p = p.id WHERE v.renamed = 1"):                               "n||n",
		joined("JOIN (SELECT p, n FROM c ORDER BY id LIMIT 3) v ON v.p = p.id WHERE v.n = 1"):  "",
		joined("JOIN (SELECT p, MAX(n) AS n FROM c GROUP BY p) v ON v.p = p.id WHERE v.n = 1"): "",
		joined("JOIN (SELECT q.id, c.n FROM p q LEFT JOIN c ON c.p = q.id) v ON v.id = p.id WHERE v.n IS NULL"):  "",
		selecting("SELECT p.id, SUM(c.n > 0) few FROM p LEFT JOIN c ON c.p = p.id GROUP BY p.id HAVING few > 1"): "|n|",
	} {
		p, err := planOf(t, setting, keys)
		if err != nil {
			t.Errorf("%s: %v", keys, err)
			continue
		}
		got := ""
		for _, w := range p.Watches() {
			if test := w.Test; test != nil && w.Table.Name.Table == "c" {
				whole := slices.DeleteFunc(test.Whole.Names(), func(name string) bool { return name == "id" || name == "p" })
				got = fmt.Sprintf("%s|%s|%s", strings.Join(test.Conditions.Columns.Names(), " "), strings.Join(test.Values.Columns.Names(), " "), strings.Join(whole, " "))
			}
		}
		if got != want {
			t.Errorf("%s\n got %q\nwant %q", keys, got, want)
		}
	}
}
