package commands

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

const (
	oldToolTables = `
		CREATE TABLE makers (id INT PRIMARY KEY, Name VARCHAR(20));
		CREATE TABLE lamps (id INT PRIMARY KEY, maker_id INT, Title VARCHAR(20), lit TINYINT(1), rooms SET('hall', 'study'), colours VARCHAR(20),
			specs JSON, sold INT, changed TIMESTAMP NOT NULL DEFAULT '2024-01-01 00:00:00', KEY (maker_id));
		CREATE TABLE bulbs (lamp_id INT, slot INT, kind VARCHAR(9), PRIMARY KEY (lamp_id, slot));
		INSERT INTO makers VALUES (1, 'Glow');
		INSERT INTO lamps (id, maker_id, Title, lit, rooms, colours, specs, sold) VALUES
			(1, 1, 'Desk', 1, 'hall,study', 'red,blue', '{"watts": 40}', 86400), (2, NULL, 'Draft', 0, NULL, NULL, NULL, NULL);
		INSERT INTO bulbs VALUES (1, 1, 'E14'), (1, 2, 'E27')`
	clusterPassword = "tr0ub4dor"
)

// initFrom translates another tool's file and saves the result. The password is only in the file or the flags.
func initFrom(r *rig.Rig, status int, settings string, flags ...string) string {
	r.Helper()
	address, err := url.Parse(strings.Replace(r.MySQLURL, ":${MYSQL_PASSWORD}", "", 1))
	r.Must(err)
	settings = strings.NewReplacer("$ID", r.ID, "$MYSQL", address.Host, "$PASSWORD", r.Password, "$SEARCH", r.SearchURL).Replace(settings)
	r.Must(os.WriteFile(filepath.Join(r.CLI.Dir, "old"), []byte(settings), 0o600))
	command := r.CLI
	command.Env = append(slices.Clone(command.Env), "MYSQL_PASSWORD=")
	result, err := command.Run(r.Ctx, append([]string{"init", "--from", "old"}, flags...)...)
	r.Must(err)
	said := result.Stdout + result.Stderr
	r.Log(said)
	if result.ExitCode != status || strings.Contains(said, r.Password) || strings.Contains(said, clusterPassword) {
		r.Failf("init exited with %d; want %d and no password", result.ExitCode, status)
	}
	r.SaveConfig(result.Stdout + "http: {listen: off}\n")
	return result.Stdout
}

func hasDocuments(r *rig.Rig, index, documents string) {
	r.Helper()
	(&script.Script{Rig: r}).CheckDocuments(script.Step{Args: []string{index}, Body: documents})
}

func TestInitFromLogstash(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(oldToolTables)
	const pipeline = `
input {
  jdbc {
    jdbc_connection_string => "jdbc:mysql://$MYSQL/$ID?serverTimezone=UTC"
    jdbc_user => "$ID"
    jdbc_password => "$PASSWORD"
    schedule => "* * * * *"
    tracking_column => "seconds"
    parameters => { "hidden" => "Draft" }
    statement => "SELECT l.id, l.Title, l.lit, l.rooms, l.colours, l.specs, m.Name AS makerName, UNIX_TIMESTAMP(l.changed) AS seconds
      FROM lamps l LEFT JOIN makers m ON m.id = l.maker_id
      WHERE l.Title <> :hidden AND UNIX_TIMESTAMP(l.changed) > :sql_last_value AND l.changed < NOW()
      ORDER BY l.changed LIMIT 1000"
  }
}
filter {
  mutate {
    copy => { "id" => "[@metadata][key]" }
    rename => { "colours" => "shades" }
    split => { "shades" => "," }
    remove_field => ["id", "seconds", "@version"]
  }
  grok { match => { "title" => "(?<signed>` + clusterPassword + `)" } }
}
output {
  elasticsearch {
    hosts => ["$SEARCH"]
    index => "$ID_lamps"
    document_id => "lamp-%{[@metadata][key]}"
    routing => "%{title}"
  }
}`
	r.Shows(initFrom(r, 0, strings.Replace(pipeline, "routing", `user => writer password => "`+clusterPassword+`" routing`, 1)),
		`username: writer\n +password: \$\{ELASTICSEARCH_PASSWORD\}`)
	r.Shows(initFrom(r, 2, strings.Replace(pipeline, "grok", "aggregate", 1)), `# Left out: the aggregate filter at line 23`, `# +select: \|`)
	r.Shows(initFrom(r, 0, pipeline), `# Not carried over: the grok filter at line 23`, `routing: Title`,
		`# Not carried over: @timestamp`, `# Dropped .* > :sql_last_value`, `# Dropped ORDER BY l.changed LIMIT 1000`)
	r.Tidemark("run", "--once")
	const desk = `"title": "Desk", "lit": true, "rooms": "hall,study", "shades": ["red", "blue"], "specs": "{\"watts\": 40}"`
	hasDocuments(r, "lamps", `{"lamp-1": {`+desk+`, "makername": "Glow"}}`)

	r.Exec("DELETE FROM makers")
	r.Tidemark("run", "--once")
	hasDocuments(r, "lamps", `{"lamp-1": {`+desk+`, "makername": null}}`)
}

func TestInitFromCanal(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(oldToolTables)
	text := initFrom(r, 0, `
dataSourceKey: main
destination: lamps
esMapping:
  _index: $ID_lamps
  _id: _id
  sql: "SELECT CONCAT('L', l.id) AS _id, l.Title, l.lit, l.specs, l.maker_id, m.Name AS makerName, b.kinds FROM lamps l
    LEFT JOIN makers m ON m.id = l.maker_id
    LEFT JOIN (SELECT lamp_id, GROUP_CONCAT(kind ORDER BY slot SEPARATOR ';') AS kinds FROM bulbs GROUP BY lamp_id) b ON b.lamp_id = l.id"
  objFields:
    kinds: array:;
    specs: object
  skips: maker_id
  etlCondition: "where l.id < {}"
  commitBatch: 500
---
dataSourceKey: main
esMapping: {_index: $ID_makers, _id: id, sql: "SELECT m.id, m.Name FROM makers m"}
`, "--mysql", strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1), "--elasticsearch", r.SearchURL)
	r.Shows(text, `# Not carried over: etlCondition`)
	r.Tidemark("run", "--once")
	hasDocuments(r, "lamps", `{"L1": {"Title": "Desk", "lit": 1, "specs": {"watts": 40}, "makerName": "Glow", "kinds": ["E14", "E27"]},
		"L2": {"Title": "Draft", "lit": 0, "specs": null, "makerName": null, "kinds": null}}`)
	hasDocuments(r, "makers", `{"1": {"Name": "Glow"}}`)
}

func TestInitFromCanalRelations(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(oldToolTables)
	const mappings = `
esMapping: {_index: $ID_family, _id: id, relations: {kin: {name: maker}}, sql: "SELECT id FROM makers"}
---
esMapping:
  _index: $ID_family
  _id: _id
  relations: {kin: {name: lamp, parent: maker_id}}
  skips: [maker_id]
  sql: "SELECT CONCAT('L', id) AS _id, maker_id FROM lamps WHERE lit"
`
	flags := []string{"--mysql", strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1), "--elasticsearch", r.SearchURL}
	r.Shows(initFrom(r, 2, strings.Replace(mappings, "CONCAT('L', id)", "id", 1), flags...), `# Left out: .*could equal those of sources\[0\]`)
	text := initFrom(r, 0, mappings, flags...)
	r.Shows(text, `kin: \{type: join, relations: \{maker: \[lamp\]\}\}`)
	r.SaveConfig(r.WithoutMissingTypes(text) + "http: {listen: off}\n")
	r.Tidemark("run", "--once")
	r.Equal("family", `SELECT '1', '{"kin": {"name": "maker"}}', NULL UNION ALL SELECT 'L1', '{"kin": {"name": "lamp", "parent": "1"}}', '1'`)
}

func TestInitFromRiver(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(oldToolTables + `; CREATE TABLE sales_1 (id INT PRIMARY KEY); CREATE TABLE sales_2 LIKE sales_1; CREATE TABLE old_sales LIKE sales_1;
		INSERT INTO sales_1 VALUES (1); INSERT INTO sales_2 VALUES (2); INSERT INTO old_sales VALUES (3)`)
	text := initFrom(r, 0, `
my_addr = "$MYSQL"
my_user = "$ID"
my_pass = "$PASSWORD"
es_addr = "`+strings.TrimPrefix(r.SearchURL, "http://")+`"
stat_addr = "127.0.0.1:12800"

[[source]]
schema = "$ID"
tables = ["lamps", "bulbs", "makers", "sales_[0-9]+", "old_sales"]

[[rule]]
schema = "$ID"
table = "lamps"
index = "$ID_lamps"
filter = ["Title", "lit", "rooms", "colours", "sold"]
[rule.field]
Title = "name"
colours = "shades,list"
sold = ",date"

[[rule]]
schema = "$ID"
table = "bulbs"
index = "$ID_bulbs"
id = ["slot", "lamp_id"]
parent = "lamp_id"

[[rule]]
schema = "$ID"
table = "makers"
index = "$ID_makers"
field = {id = "Name", Name = "id"}

[[rule]]
schema = "$ID"
table = "sales_[0-9]+"
index = "$ID_sales"

[[rule]]
schema = "$ID"
table = "old_sales"
index = "$ID_sales"
`)
	r.Shows(text, `# Not carried over: stat_addr`, `# Not carried over: the link to the parent %\{lamp_id\}`)
	r.Tidemark("run", "--once")
	hasDocuments(r, "lamps", `{"1": {"name": "Desk", "lit": 1, "rooms": "hall,study", "shades": ["red", "blue"], "sold": "1970-01-02T00:00:00Z"},
		"2": {"name": "Draft", "lit": 0, "rooms": null, "shades": null, "sold": null}}`)
	r.Equal("bulbs", "SELECT CONCAT(slot, ':', lamp_id), JSON_OBJECT('lamp_id', lamp_id, 'slot', slot, 'kind', kind), lamp_id FROM bulbs")
	hasDocuments(r, "sales", `{"1": {"id": 1}, "2": {"id": 2}, "3": {"id": 3}}`)
	hasDocuments(r, "makers", `{"1": {"id": "Glow", "Name": 1}}`)
}

func TestInitFromPollsWithoutTheBinlog(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true})
	r.Exec(oldToolTables + "; REVOKE REPLICATION SLAVE ON *.* FROM " + r.ID)
	r.Shows(initFrom(r, 0, `
		input { jdbc { statement => "SELECT id, changed FROM lamps WHERE changed > :sql_last_value AND lit" tracking_column => changed } }
		output { elasticsearch { hosts => "$SEARCH" index => "$ID_lamps" document_id => "%{id}" } }`,
		"--mysql", strings.Replace(r.MySQLURL, "${MYSQL_PASSWORD}", r.Password, 1)), "(?m)^  mode: poll", "(?m)^    updated_at: changed")
	r.Tidemark("run", "--once")
	hasDocuments(r, "lamps", `{"1": {"id": 1, "changed": "2024-01-01T00:00:00Z"}}`)
}
