package commands

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// Each filter hid something. Its index has just the document that Logstash wrote, or is left out.
func TestInitFromIndexesNothingThatAFilterHid(t *testing.T) {
	t.Parallel()
	const (
		leftOut      = ""
		withoutEmail = `{"id": 1, "name": "Ada", "pay": 10.5}`
	)
	cases := []struct{ filter, document string }{
		{`prune { whitelist_names => ["^id$", "name"] }`, `{"id": 1, "name": "Ada"}`},
		{`prune { blacklist_names => ["^e.*l$"] }`, withoutEmail},
		{`date { match => ["name", "ISO8601"] remove_field => ["email"] }`, withoutEmail},
		{`mutate { replace => { "email" => "hidden@example.com" } }`, withoutEmail},
		{`mutate { rename => { "email" => "[private][email]" } remove_field => ["private"] }`, withoutEmail},
		{`mutate { gsub => ["email", ".", "*"] convert => { "id" => "integer" } remove_field => ["email"] }`, withoutEmail},
		{`mutate { remove_field => ["email"] } if [pay] > 5 { mutate { remove_field => ["@version"] } }`, withoutEmail},
		{`prune { blacklist_values => ["email", "@"] }`, leftOut},
		{`prune { blacklist_names => ["[[:alpha:]]mail"] }`, leftOut},
		{`if [pay] > 5 { prune { blacklist_names => ["email"] } }`, leftOut},
		{`if [pay] > 5 { mutate { remove_field => ["email"] } }`, leftOut},
		{`if [pay] > 5 { mutate { replace => { "email" => "x" } } }`, leftOut},
		{`if [pay] > 5 { grok { remove_field => ["email"] } }`, leftOut},
		{`mutate { gsub => ["name", "a", "b", "email", ".", "*"] remove_field => ["name"] }`, leftOut},
		{`mutate { gsub => ["email", ".", "*"] copy => { "email" => "contact" } remove_field => ["email"] }`, leftOut},
		{`mutate { gsub => ["id", ".", "*"] copy => { "id" => "[@metadata][k]" } }`, leftOut},
		{`mutate { update => { "email" => "x" } }`, leftOut},
		{`mutate { convert => { "pay" => "integer" } }`, leftOut},
		{`mutate { add_field => { "masked" => "%{id}" } } mutate { rename => { "masked" => "email" } }`, `{"id": 1, "name": "Ada", "pay": 10.5, "email": "1"}`},
		{`mutate { gsub => ["email", ".", "*"] add_field => { "contact" => "%{email}" } remove_field => ["email"] }`, withoutEmail},
		{`mutate { lowercase => ["name"] } if [name] == "ada" { drop {} }`, leftOut},
		{`mutate { split => { "name" => "d" } } if "A" in [name] { drop {} }`, leftOut},
		{`if [pay] > 5 { mutate { add_field => { "rich" => "yes" } } } if [rich] { drop {} }`, leftOut},
		{`if [name] =~ /^A/ { drop {} }`, leftOut},
		{`if [pay] > 5 { drop { percentage => 50 } }`, leftOut},
		{`mutate { remove_field => ["%{name}"] }`, leftOut},
		{`mutate { remove_field => ["${FIELD_THAT_IS_NOT_SET}"] }`, leftOut},
		{`json { source => "email" target => "email" remove_field => ["[email][host]"] }`, leftOut},
		{`mutate { add_field => { "name" => "x" } } if [name] != "x" { mutate { remove_field => ["email"] } }`, leftOut},
		{`grok { match => { "email" => "@(?<email>.*)" } overwrite => ["email"] }`, leftOut},
		{`grok { match => { "name" => "^B" } } if "_grokparsefailure" in [tags] { drop {} }`, leftOut},
		{`geoip { source => "email" target => "email" }`, leftOut},
		{`fingerprint { source => "email" target => "email" }`, leftOut},
		{`ruby { code => "event.remove('email')" }`, leftOut},
		{`our_own_plugin { }`, leftOut},
	}
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec("CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(9), email VARCHAR(20), pay DECIMAL(3, 1)); INSERT INTO people VALUES (1, 'Ada', 'ada@example.com', 10.5)")
	var pipeline strings.Builder
	for i, c := range cases {
		fmt.Fprintf(&pipeline, `input { jdbc { statement => "SELECT * FROM people" add_field => { "[@metadata][case]" => "%[1]d" } } }
			filter { if [@metadata][case] == "%[1]d" { %[2]s } }
			output { if [@metadata][case] == "%[1]d" { elasticsearch { hosts => "$SEARCH" index => "$ID_case%[1]d" document_id => "%%{id}" } } }
			`, i, c.filter)
	}
	text := initFrom(r, 0, pipeline.String(), "--mysql", strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1))
	for i, c := range cases {
		commented := regexp.MustCompile(fmt.Sprintf(`# Left out: .*\n *# %s_case%d:`, r.ID, i)).MatchString(text)
		if commented != (c.document == leftOut) {
			t.Errorf("the index is left out: %t, for the filter %s", commented, c.filter)
		}
	}
	r.Tidemark("run", "--once")
	for i, c := range cases {
		if c.document != leftOut {
			hasDocuments(r, fmt.Sprint("case", i), `{"1": `+c.document+`}`)
		}
	}
}

func TestInitFromKeepsOutRowsThatPollingNeverSaw(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(oldToolTables)
	var pipeline strings.Builder
	for name, statement := range map[string]string{
		"nullable": "SELECT id FROM lamps WHERE sold > :sql_last_value",
		"outer":    "SELECT l.id FROM lamps l LEFT JOIN makers m ON m.id = l.maker_id WHERE m.id > :sql_last_value",
		"either":   "SELECT l.id FROM lamps l LEFT JOIN makers m ON m.id = l.maker_id WHERE m.id > :sql_last_value OR l.id > :sql_last_value",
	} {
		fmt.Fprintf(&pipeline, `input { jdbc { statement => %q add_field => { "[@metadata][to]" => %q } } }`+"\n", statement, name)
	}
	pipeline.WriteString(`output { elasticsearch { hosts => "$SEARCH" index => "$ID_%{[@metadata][to]}" document_id => "%{id}" } }`)
	text := initFrom(r, 0, pipeline.String(), "--mysql", strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1))
	r.Shows(text, `l.maker_id\n`) // a bound on the root's key leaves no condition
	r.Tidemark("run", "--once")
	hasDocuments(r, "nullable", `{"1": {"id": 1}}`)
	hasDocuments(r, "outer", `{"1": {"id": 1}}`)
	hasDocuments(r, "either", `{"1": {"id": 1}, "2": {"id": 2}}`)
}
