package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func mysqlFlag(r *rig.Rig) []string {
	return []string{"--mysql", strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1)}
}

func TestInitFromOutputsThatChooseRows(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(oldToolTables)
	r.Shows(initFrom(r, 0, `
		input { jdbc { statement => "SELECT id, lit, changed FROM lamps" } }
		output {
			elasticsearch { hosts => "$SEARCH" index => "$ID_lit" document_id => "%{id}" }
			if ![lit] { elasticsearch { index => "$ID_lit" document_id => "%{id}" action => delete } }
			if [lit] == 0 { elasticsearch { hosts => "$SEARCH" index => "$ID_dark" document_id => "%{id}" } }
		}`, mysqlFlag(r)...), `# Logstash read lit as a boolean, which never matched`)
	r.Tidemark("run", "--once")
	hasDocuments(r, "lit", `{"1": {"id": 1, "lit": true, "changed": "2024-01-01T00:00:00Z"}}`)
	hasDocuments(r, "dark", `{"2": {"id": 2, "lit": false, "changed": "2024-01-01T00:00:00Z"}}`)
}

func TestInitFromRiverPatterns(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(`CREATE TABLE shop_items (id INT PRIMARY KEY, cost INT); CREATE TABLE shop_tills LIKE shop_items; CREATE TABLE workshops LIKE shop_items;
		CREATE TABLE Staff LIKE shop_items; CREATE TABLE shop_log (id INT NOT NULL UNIQUE)`)
	indexes := func(tables, rules string) string {
		text := initFrom(r, 0, fmt.Sprintf("[[source]]\nschema = '$ID'\ntables = [%q]\n%s", tables, rules), mysqlFlag(r)...)
		_, text, _ = strings.Cut(text, "\nindexes:\n")
		var keys []string
		for line := range strings.Lines(text) {
			if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) != "" {
				keys = append(keys, strings.TrimSpace(line))
			}
		}
		return strings.ToLower(strings.Join(keys, " "))
	}
	rule := func(table, keys string) string {
		return fmt.Sprintf("[[rule]]\nschema = '$ID'\ntable = %q\n%s\n", table, keys)
	}
	goods := rule("shop_items", "index = 'goods'\nfilter = ['id']")
	for _, c := range []struct{ tables, rules, want string }{
		{"*", "", "staff: table: staff shop_items: table: shop_items shop_tills: table: shop_tills workshops: table: workshops"},
		{"shop_*", goods, "shop_tills: table: shop_tills workshops: table: workshops goods: table: shop_items columns: [id]"},
		{"^shop_.", rule("^shop_.", "index = 'rest'") + goods, "rest: table: shop_tills goods: table: shop_items columns: [id]"},
		{"till.", rule("till.", "index = 'tills'"), `tills: tables: [".*(?:till.).*"]`},
	} {
		if got := indexes(c.tables, c.rules); got != c.want {
			t.Errorf("%s with %q gives\n%s\nwant\n%s", c.tables, c.rules, got, c.want)
		}
	}
}
