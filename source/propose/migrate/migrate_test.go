package migrate

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tidemark/tidemark/internal/model"
)

const password = "tr0ub4dor"

// read reads a file, beside which are query.sql and password.txt.
func read(t *testing.T, text string) (*Setup, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{"settings": text, "query.sql": "\ufeffSELECT 1\r\nFROM t\r\n", "password.txt": password + "\n",
		"template.json": `{"mappings": {"_source": {"excludes": ["b"]}}}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Read(filepath.Join(dir, "settings"))
}

func mustRead(t *testing.T, text string) *Setup {
	t.Helper()
	s, err := read(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// outline gives a line to each index, with the fields that are set.
func outline(s *Setup) string {
	var lines []string
	for _, x := range s.Indexes {
		line := x.Name
		for _, part := range [][2]string{
			{"database", x.Database}, {"table", x.Table}, {"pattern", x.Pattern}, {"sql", x.SQL}, {"only", strings.Join(x.Only, ",")},
			{"id", x.ID}, {"routing", x.Routing}, {"parent", x.Parent}, {"pipeline", x.Pipeline},
		} {
			if part[1] != "" {
				line += " " + part[0] + "=" + part[1]
			}
		}
		for _, join := range x.Joins {
			line += " join=" + join.Field + "/" + join.Relation
		}
		for _, step := range x.Steps {
			if step.Names != nil {
				step.Field = step.Names.String()
			} else if step.Action == Alter || step.Action == Keep {
				step.Argument = ""
			}
			line += strings.TrimSpace(fmt.Sprintf("; %s %s %s", step.Action, step.Field, step.Argument))
		}
		lines = append(lines, strings.ReplaceAll(line, Unwritten, "@"))
	}
	return strings.Join(lines, "\n")
}

// readerCase has parts of a note and of an obstacle. Without the latter, there may be no obstacle.
type readerCase struct{ text, outline, note, obstacle string }

func testReader(t *testing.T, tool Tool, cases map[string]readerCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			s := mustRead(t, c.text)
			if got := outline(s); s.Tool != tool || got != c.outline {
				t.Errorf("read for %s:\n%s\nwant:\n%s", s.Tool, got, c.outline)
			}
			notes, obstacles := strings.Join(s.Notes, "\n"), ""
			for _, x := range s.Indexes {
				notes, obstacles = notes+strings.Join(x.Notes, "\n"), obstacles+strings.Join(x.Obstacles, "\n")
			}
			if !strings.Contains(notes, c.note) || strings.Contains(notes+obstacles+outline(s), password) {
				t.Errorf("want %q and no password in the notes:\n%s", c.note, notes)
			}
			if !strings.Contains(obstacles, c.obstacle) || c.obstacle == "" && obstacles != "" {
				t.Errorf("the obstacles are %q, want %q", obstacles, c.obstacle)
			}
		})
	}
}

func logstash(input, filter, output string) string {
	return fmt.Sprintf("input { jdbc { statement => 'Q' %s } }\nfilter { %s }\noutput { elasticsearch { index => a %s } }\n", input, filter, output)
}

func TestLogstash(t *testing.T) {
	t.Setenv("STAGE", "live")
	testReader(t, Logstash, map[string]readerCase{
		"no id":   {text: logstash("", "", ""), outline: "a sql=Q", note: "left the ids to the cluster"},
		"routing": {text: logstash("", "", `document_id => "p-%{[id]}" routing => "%{shop}" pipeline => p`), outline: "a sql=Q id=p-%{id} routing=%{shop} pipeline=p"},
		"mutate has its own order": {
			text:    logstash("", `mutate { remove_field => [id] copy => { "id" => "[@metadata][k]" } split => ["b", "|"] rename => { a => b } }`, `document_id => "%{[@metadata][k]}"`),
			outline: "a sql=Q id=%{@k}; rename a b; split b |; copy id @k; remove id",
		},
		"json":            {text: logstash("", `json { source => s target => t }`, ""), outline: "a sql=Q; copy s t; json t"},
		"other filter":    {text: logstash("", `ruby { code => "login('`+password+`') # }" }`, ""), outline: "a sql=Q", obstacle: "the ruby filter at line 2 may have hidden"},
		"other setting":   {text: logstash("", "", `keystore_password => "`+password+`"`), outline: "a sql=Q", note: "keystore_password, of elasticsearch at line 3"},
		"secret field":    {text: logstash("", `mutate { add_field => { token => "`+password+`" } }`, ""), outline: "a sql=Q", note: "the value that token gets"},
		"some rows":       {text: logstash("", `if [a] =~ /{x/ { mutate { remove_field => b } }`, ""), outline: "a sql=Q; alter b", note: "only some rows"},
		"script":          {text: logstash("", "", `action => update script => "x"`), outline: "a sql=Q", obstacle: "chose what was written"},
		"pipeline by row": {text: logstash("", "", `pipeline => "%{kind}"`), outline: "a sql=Q", obstacle: "may have hidden data"},
		"template":        {text: logstash("", "", `template => "/no/such/folder/template.json"`), outline: "a sql=Q", obstacle: "sets _source"},
		"drop":            {text: logstash("", `if [gone] == 1 { drop {} }`, ""), outline: "a sql=Q; keep"},
		"drop by pattern": {text: logstash("", `if [a] or [b] =~ /x/ { drop {} }`, ""), outline: "a sql=Q", obstacle: "the drop filter at line 2"},
		"drop by secret":  {text: logstash("", `if [token] == "`+password+`" { drop {} }`, ""), outline: "a sql=Q", obstacle: "the drop filter at line 2"},
		"aggregate":       {text: logstash("", `aggregate { task_id => "%{id}" }`, ""), outline: "a sql=Q", obstacle: "aggregate"},
		"action by row":   {text: logstash("", "", `action => "%{op}"`), outline: "a sql=Q", obstacle: "depends on the row"},
		"update":          {text: logstash("", "", `action => update doc_as_upsert => true`), outline: "a sql=Q", note: "written whole"},
		"dated name":      {text: logstash("", "", `index => "a-%{+YYYY.MM}"`), outline: "a sql=Q", note: "the date in the index's name"},
		"name by row":     {text: logstash("", "", `index => "%{kind}"`), outline: "%{kind} sql=Q", obstacle: "name depends on the row"},
		"variables":       {text: logstash(`statement => "Q ${N:5}"`, "", `index => "${STAGE}_${NOT_SET:a}"`), outline: "live_a sql=Q ${N:-5}"},
		"unset variable":  {text: logstash("", "", `index => "a${NOT_SET}"`), outline: "a sql=Q", obstacle: "NOT_SET"},
		"statement file":  {text: logstash(`statement_filepath => "/no/such/folder/query.sql"`, "", ""), outline: "a sql=SELECT 1\nFROM t"},
		"inputs told apart": {
			text: `input { jdbc { statement => A type => a } jdbc { statement => B tags => [b] } jdbc { statement => C jdbc_connection_string => "jdbc:oracle:x" } }
				output { if "b" in [tags] { elasticsearch { index => two } } else if [type] == "a" { elasticsearch { index => "one_%{type}" } } stdout { codec => rubydebug { metadata => true } } }`,
			outline: "one_a sql=A; set type a\ntwo sql=B", note: "does not read MySQL",
		},
		"rows told apart": {
			text:    `input { jdbc { statement => Q } } output { if [gone] { elasticsearch { index => a action => delete } } else { elasticsearch { index => a } } }`,
			outline: "a sql=Q; keep; keep",
		},
		"another input deletes": {
			text: `input { jdbc { statement => A type => a } jdbc { statement => B type => b } }
				output { if [type] == "b" { elasticsearch { index => a action => delete } } else { elasticsearch { index => a } } }`,
			outline: "a sql=A; set type a", obstacle: "another output deleted",
		},
	})
}

func TestLogstashConnection(t *testing.T) {
	for _, c := range []struct {
		input, zone string
		lower, tiny bool
	}{
		{`jdbc_connection_string => "jdbc:mysql://h/d"`, "", true, true},
		{`jdbc_connection_string => "jdbc:mysql://h/d?serverTimezone=GMT%2B8&tinyInt1isBit=false" lowercase_column_names => false`, "+08:00", false, false},
		{`jdbc_connection_string => "jdbc:mysql://h/d?serverTimezone=UTC" jdbc_default_timezone => "Europe/Oslo[dst_enabled_on_overlap:true]"`, "Europe/Oslo", true, true},
	} {
		s := mustRead(t, logstash(c.input+` jdbc_password_filepath => "password.txt"`, "", `hosts => ["e", "f:9201"] ssl => true`))
		if x := s.Indexes[0]; s.TimeZone != c.zone || x.Lower != c.lower || x.TinyBooleans != c.tiny || s.MySQL.Password != password || s.Cluster.URL != "https://e:9200,https://f:9201" {
			t.Errorf("%s gives %+v and %+v", c.input, s, x)
		}
	}
}

func canal(keys string) string {
	return "dataSourceKey: one\nesMapping: {_index: a, sql: Q, " + keys + "}\n"
}

func TestCanal(t *testing.T) {
	testReader(t, Canal, map[string]readerCase{
		"the id is no field": {text: canal("_id: k"), outline: "a sql=Q id=%{@k}; rename k @k", note: "the index's mapping"},
		"no underscores":     {text: "esMapping: {index: a, id: k, sql: Q}", outline: "a sql=Q id=%{@k}; rename k @k"},
		"pk is a field":      {text: canal("pk: k"), outline: "a sql=Q id=%{@k}; copy k @k", note: "With pk and no _id"},
		"etlCondition":       {text: canal(`etlCondition: "where t > {}"`), outline: "a sql=Q", note: "never filtered changes"},
		"forms":              {text: canal(`objFields: {a: "array:;", b: 'array:\|', c: object}, skips: [d]`), outline: "a sql=Q; split a ;; split b |; json c; remove d"},
		"one skip":           {text: canal("skips: n"), outline: "a sql=Q; remove n"},
		"skips in one value": {text: canal(`skips: "a, b", upsert: "true"`), outline: "a sql=Q; remove a; remove b", note: "written whole"},
		"split by a pattern": {text: canal(`objFields: {a: "array:[,;]"}`), outline: "a sql=Q", note: "objFields.a"},
		"upsert":             {text: canal("upsert: true"), outline: "a sql=Q", note: "written whole"},
		"relations":          {text: canal("relations: {family: {name: child, parent: p}}, skips: [p]"), outline: "a sql=Q parent=%{@p} join=family/child; copy p @p; remove p"},
		"two sources":        {text: canal("") + "---\ndataSourceKey: two\nesMapping: {_index: b, sql: R}", outline: "a sql=Q\nb sql=R", obstacle: "another dataSourceKey"},
	})
}

func river(tables, rule string) string {
	return fmt.Sprintf("my_addr = 'h:3306'\nmy_pass = '%s'\n[[source]]\nschema = 'd'\ntables = [%s]\n[[rule]]\nschema = 'd'\n%s\n", password, tables, rule)
}

func TestRiver(t *testing.T) {
	testReader(t, River, map[string]readerCase{
		"no rule": {text: river("'Items'", "table = 'other'"), outline: "items table=Items", note: "the rule for d.other"},
		"filter":  {text: river("'t'", "table = 't'\nindex = 'a'\nfilter = ['x', 'y']\npipeline = 'p'"), outline: "a table=t only=x,y pipeline=p"},
		"id":      {text: river("'t'", "table = 't'\nid = ['y', 'x']"), outline: "t table=t id=%{@y}:%{@x}; copy y @y; copy x @x"},
		"forms":   {text: river("'t'", "table = 't'\nfield = {a = ',list', b = ',date', c = ',odd'}"), outline: "t table=t; split a ,; date b", note: `modifier "odd" of c`},
		"swap": {
			text:    river("'t'", "table = 't'\nfield = {a = 'b', b = 'a'}"),
			outline: "t table=t; rename a @renamed.a; rename b @renamed.b; rename @renamed.a b; rename @renamed.b a",
		},
		"pattern":               {text: river("'t_[0-9]{2}'", "table = 't_[0-9]{2}'\nindex = 'a'"), outline: "a pattern=t_[0-9]{2}"},
		"parent":                {text: river("'t'", "table = 't'\nparent = 'p'"), outline: "t table=t parent=%{@p}; copy p @p"},
		"unknown key":           {text: "extra = '" + password + "'\n" + river("'t'", "table = 't'"), outline: "t table=t", note: "Not carried over: extra."},
		"rule within a pattern": {text: river("'t_[0-9]'", "table = 't_1'\nfilter = ['x']"), outline: "t_[0-9] pattern=t_[0-9]\nt_1 table=t_1 only=x"},
		"later rule for the pattern": {
			text:    river("'t_*'", "table = 't_1'\nindex = 'a'\nfilter = ['x']\n[[rule]]\nschema = 'd'\ntable = 't_*'\nindex = 'b'"),
			outline: "b pattern=t_*\nb table=t_1 only=x",
		},
		"misspelt rule": {text: river("'t'", "table = 'tt'\nfilter = ['x']"), outline: "t table=t", obstacle: "d.tt hides data"},
		"a fork's key":  {text: river("'t'", "table = 't'\nwhere = {public = 1}"), outline: "t table=t", obstacle: "rule.where is not a known key"},
		"two schemas":   {text: river("'t'", "table = 't'\n[[source]]\nschema = 'e'\ntables = ['u']"), outline: "t table=t\nu database=e table=u"},
	})
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	for _, text := range []string{logstash("statement => 'SELECT\n\"é\"'", "", ""), "esMapping:\n  _index: a\n  sql: |\n    SELECT\n    'é'\n", river("'é'", "table = 'é'")} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		for _, saved := range []string{windows, "\ufeff" + text, wide, strings.TrimSpace(text)} {
			if got, want := mustRead(t, saved), mustRead(t, text); !reflect.DeepEqual(got, want) {
				t.Errorf("%q reads as %s, want %s", saved, outline(got), outline(want))
			}
		}
	}
}

func TestRefusalsNameThePlaceAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"":        "no input section",
		"a\xff\n": "not UTF-8",
		"input { jdbc {\n jdbc_password " + password + " } }": "line 2",
		"input { stdin {} } output { elasticsearch {} }":      "no jdbc input",
		"input { jdbc {} }": "has no statement",
		logstash("statement_filepath => 'missing.sql'", "", ""): "beside the pipeline",
		"esMapping:\n  skips: {a: " + password + "}":            "line 2",
		"esMapping:\n  _index: a":                               "lacks _index or sql",
		"esMapping:\n_index: a":                                 "indent",
		"my_addr = 'h'\nmy_pass = " + password:                  "line 2",
		"my_addr = 'h'\nmy_pass = ['" + password + "']":         "wrong type",
		"my_addr = 'h'":                                         "no [[source]]",
	} {
		if _, err := read(t, text); !model.IsError[*model.ConfigError](err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestAFlagKeepsTheFilesSessionVariables(t *testing.T) {
	const old = `jdbc_connection_string => "jdbc:mysql://${NOT_SET}/d?useSSL=odd&sessionVariables=sql_mode='ANSI_QUOTES,PIPES_AS_CONCAT',lc_time_names=de_DE"`
	s := mustRead(t, logstash(old, "", ""))
	c, err := s.Servers("mysql://u@h/d?lc_time_names=fr_FR", "http://e:9200")
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"sql_mode": "ANSI_QUOTES,PIPES_AS_CONCAT", "lc_time_names": "fr_FR"}
	if !reflect.DeepEqual(c.MySQL.SessionVariables, want) || !strings.Contains(fmt.Sprint(s.Notes), "lc_time_names of the file's address") {
		t.Errorf("got %v and the notes %q, want %v", c.MySQL.SessionVariables, s.Notes, want)
	}
}

func TestServers(t *testing.T) {
	t.Setenv("MYSQL_PASSWORD", "")
	for _, c := range []struct{ text, flag, want string }{
		{"my_user = 'u'\n" + river("'t'", ""), "", "u:" + password + "@h:3306/d"},
		{"my_user = 'u'\n" + river("'t'", ""), "mysql://other:1/e", "u:" + password + "@other:1/e"},
		{"my_user = 'u'\n" + river("'t'", ""), "mysql://v@other:1/e", "v:@other:1/e"},
		{logstash(`jdbc_connection_string => "jdbc:mysql://h/d?user=u&password=`+password+`&useUnicode=true"`, "", ""), "", "u:" + password + "@h:3306/d"},
		{logstash(`jdbc_connection_string => "jdbc:mysql://u:`+password+`@h:port/d"`, "", ""), "", "a flag replaces"},
		{canal(""), "", "add --mysql URL"},
	} {
		s := mustRead(t, c.text)
		config, err := s.Servers(c.flag, "http://e:9200")
		if said := fmt.Sprint(err, s.Notes); strings.Contains(said, password) || err != nil && !strings.Contains(said, c.want) {
			t.Errorf("%s: want %q and no password in %s", c.text, c.want, said)
		} else if err == nil {
			if m := config.MySQL; m.Username+":"+string(m.Password)+"@"+m.Address+"/"+m.Database != c.want {
				t.Errorf("%s with %q gives %+v, want %s", c.text, c.flag, m, c.want)
			}
		}
	}
}
