//go:build full

package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestInitFromWritesWhatLogstashWrote(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(`CREATE TABLE posts (id INT PRIMARY KEY, state VARCHAR(9), hidden TINYINT(1), stars INT, labels VARCHAR(20), day DATE NOT NULL UNIQUE,
			edited DATETIME, created DATETIME NOT NULL, published DATETIME);
		INSERT INTO posts VALUES (1, 'draft', 1, 0, 'a,,b,,', '2024-01-01', NULL, '2024-01-01', '2024-01-01'),
			(2, 'Draft', 0, 5, ' a \t b\n', '2024-01-02', '2999-01-01', '2024-01-01', NULL), (3, NULL, NULL, NULL, ',', '2024-01-03', NULL, '2024-01-01', '2999-01-01');
		ALTER TABLE posts ADD owner INT NOT NULL DEFAULT 7`)
	const key = "%{[@metadata][k]}"
	const all, onlyStars = "SELECT * FROM posts", ` prune { whitelist_names => ["^stars$"] }`
	stars := map[rune]string{'1': "0", '2': "5", '3': "null"}
	rows := func(ids string) (documents map[string]string) {
		documents = map[string]string{}
		for _, id := range ids {
			documents[string(id)] = `{"stars": ` + stars[id] + `}`
		}
		return documents
	}
	type logstashCase struct {
		name, statement, filter, id string
		documents                   map[string]string
	}
	cases := []logstashCase{
		{"guard", all + " WHERE COALESCE(edited, created) > :sql_last_value AND COALESCE(edited, created) < NOW()", onlyStars, key, rows("123")},
		{"scheduled", all + " WHERE COALESCE(edited, published) > :sql_last_value AND COALESCE(edited, published) < NOW()", onlyStars, key, rows("12")},
		{"quotes", `SELECT id, "stars" FROM posts WHERE "id" > :sql_last_value`, onlyStars, key, rows("123")},
		{"equal", all, `if [state] == "draft" { drop {} }` + onlyStars, key, rows("23")},
		{"unequal", all, `mutate { rename => { state => s } } if "draft" != [s] { drop {} }` + onlyStars, key, rows("1")},
		{"boolean", all, `if [hidden] { drop {} }` + onlyStars, key, rows("23")},
		{"zero", all, `if ![stars] { drop {} }` + onlyStars, key, rows("12")},
		{"list", all, `if [stars] not in [5, 6] and [state] { drop {} }` + onlyStars, key, rows("23")},
		{"otherwise", all, `if "D" in [state] { } else if [id] < 3 { drop {} }` + onlyStars, key, rows("23")},
		{"ref", "SELECT id, state FROM posts WHERE id > 1", `mutate { add_field => { "ref" => "item-%{id}" "line" => "it's %{state}" } remove_field => [id, state] }`, "%{ref}",
			map[string]string{"item-2": `{"ref": "item-2", "line": "it's Draft"}`, "item-3": `{"ref": "item-3", "line": "it's %{state}"}`}},
		{"replaced", "SELECT id, hidden FROM posts WHERE id = 1", `mutate { replace => { "id" => "n%{id}" } add_field => { flag => "%{hidden}" } remove_field => hidden }`, "%{id}",
			map[string]string{"n1": `{"id": "n1", "flag": "true"}`}},
		{"concat", "SELECT CONCAT('item_', id) AS id FROM posts WHERE id = 1", "", "%{id}", map[string]string{"item_1": `{"id": "item_1"}`}},
		{"owned", "SELECT id, owner FROM posts WHERE id = 2", "", "%{owner}-%{id}", map[string]string{"7-2": `{"id": 2, "owner": 7}`}},
		{"date", "SELECT day FROM posts WHERE id = 2", "", "%{day}", map[string]string{"2024-01-02T00:00:00.000Z": `{"day": "2024-01-02"}`}},
		{"json", "SELECT id, IF(id = 1, '[1]', 'n/a') AS notes FROM posts WHERE id < 3", `json { source => notes target => notes skip_on_invalid_json => true } mutate { remove_field => id }`, key,
			map[string]string{"1": `{"notes": [1]}`, "2": `{"notes": null}`}},
		{"commas", "SELECT id, labels FROM posts WHERE id <> 2", `mutate { split => { labels => "," } remove_field => id }`, key,
			map[string]string{"1": `{"labels": ["a", "", "b"]}`, "3": `{"labels": []}`}},
	}
	if r.ServerIs("mysql8.0") || r.ServerIs("mariadb") {
		cases = append(cases, logstashCase{"words", "SELECT id, labels FROM posts WHERE id = 2", `mutate { split => { labels => " " } remove_field => id }`, key,
			map[string]string{"2": `{"labels": ["a", "b"]}`}})
	}
	var pipeline strings.Builder
	for _, c := range cases {
		quote := `"`
		if strings.Contains(c.statement, quote) {
			quote = "'"
		}
		fmt.Fprintf(&pipeline, `input { jdbc { jdbc_connection_string => "jdbc:mysql://old/shop?sessionVariables=sql_mode=ANSI_QUOTES"
				statement => %[2]s add_field => { "[@metadata][case]" => "%[1]s" } } }
			filter { if [@metadata][case] == "%[1]s" { mutate { add_field => { "[@metadata][k]" => "%%{id}" } } %[3]s } }
			output { if [@metadata][case] == "%[1]s" { elasticsearch { hosts => "$SEARCH" index => "$ID_%[1]s" document_id => "%[4]s" } } }
			`, c.name, quote+c.statement+quote, c.filter, c.id)
	}
	r.Shows(initFrom(r, 0, pipeline.String(), mysqlFlag(r)...), `url: .*\?sql_mode=ANSI_QUOTES`, `# Dropped the wait in COALESCE\(edited, created\) < NOW\(\)`,
		`# where does the work of the drop filter at line`, `# day is a DATE, now written as`, `# In the id, day is followed by T00:00:00.000Z`,
		`# notes is null where the text is not JSON`)
	r.Tidemark("run", "--once")
	for _, c := range cases {
		var documents []string
		for id, document := range c.documents {
			documents = append(documents, fmt.Sprintf("%q: %s", id, document))
		}
		hasDocuments(r, c.name, "{"+strings.Join(documents, ", ")+"}")
	}
}
