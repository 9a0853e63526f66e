package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/internal/variables"
	"github.com/tidemark/tidemark/watermark"
)

// complete adds to text whichever required sections it lacks.
func complete(text string) string {
	for _, line := range []string{
		"name: shop", "mysql: {url: mysql://u@db/shop}", "elasticsearch: {url: http://search:9200}", "indexes: {items: {table: items}}",
	} {
		if key, _, _ := strings.Cut(line, " "); !strings.Contains("\n"+text, "\n"+key) {
			text += "\n" + line
		}
	}
	return text
}

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return c
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func sample(t *testing.T) string {
	t.Helper()
	t.Setenv("MYSQL_PASSWORD", "hunter2")
	data, err := os.ReadFile("testdata/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestDefaults(t *testing.T) {
	same(t, mustParse(t, complete("kafka: {brokers: broker}")), &Config{
		Name: "shop", Variables: variables.New("shop"),
		MySQL: MySQL{
			Network: "tcp", Address: "db:3306", Username: "u", Database: "shop", PollInterval: 5 * time.Second,
			ReconcileInterval: time.Hour, MaxConnections: 16, MaxQueryTime: 15 * time.Second, MaxThreadsRunning: 32, MaxDocumentBytes: 8 << 20, MaxArrayLength: 10000,
		},
		Elasticsearch: Elasticsearch{URLs: []string{"http://search:9200"}, RequestTimeout: time.Minute},
		Kafka:         &Kafka{Brokers: []string{"broker:9092"}, Topic: "tidemark-shop", Group: "tidemark-shop", Partitions: 4, SessionTimeout: 6 * time.Second, Compression: "snappy"},
		HTTP:          HTTP{Listen: "127.0.0.1:7878"},
		Tuning: model.Tuning{
			Lease: 10 * time.Second, Lanes: 4, Windows: watermark.Windows{Overlap: 2 * time.Minute, Margin: 5 * time.Second},
			PageSize: 2000, MaxJobBacklog: 10000, MaxFailures: 1000, KeepPrevious: 24 * time.Hour, StallAfter: time.Minute,
			ExpireEvery: time.Minute, ExpireRowsPerSecond: 2000, VerifyEvery: day, VerifyRepairs: true, VerifyRowsPerSecond: 2000,
		},
		Indexes:    map[string]model.Definition{"items": {Selection: model.Selection{Table: "items"}}},
		Unexpanded: map[string]model.Definition{},
	})
	same(t, mustParse(t, complete("kafka:")).Kafka, nil)
}

func TestEveryKeyReachesItsField(t *testing.T) {
	everyKey, err := os.ReadFile("testdata/every_key.yaml")
	if err != nil {
		t.Fatal(err)
	}
	c := mustParse(t, complete(string(everyKey)))
	same(t, c.MySQL.TimeZone.String(), "-03:30")
	same(t, c.MySQL, MySQL{
		Network: "tcp", Address: "db:3306", Username: "me", Password: " p ", Database: "shop", TimeZone: c.MySQL.TimeZone,
		MaxConnections: 16, MaxQueryTime: 15 * time.Second, Poll: true, PollInterval: 16 * time.Millisecond, ReconcileInterval: 36 * time.Hour, MaxDocumentBytes: 3 << 19, MaxArrayLength: 17,
	})
	same(t, c.Elasticsearch, Elasticsearch{CloudID: "x:abc", APIKey: "k", RequestTimeout: 9 * time.Second})
	same(t, *c.Kafka, Kafka{
		Brokers: []string{"a:1", "b:2"}, Topic: "T", Group: "G", Partitions: 2, ReplicationFactor: 3,
		Compression: "gzip", CommitInterval: 250 * time.Millisecond,
		SessionTimeout: 11 * time.Second, SASL: SASL{"SCRAM-SHA-512", "k", "007"},
	})
	same(t, c.HTTP, HTTP{Listen: "127.0.0.1:81", Chosen: true, Token: "t"})
	same(t, c.Log, Log{JSON: true, Level: slog.LevelWarn})
	same(t, c.Tuning, model.Tuning{
		Lease: 3 * time.Second, Lanes: 5, StallAfter: 7*time.Second + c.MySQL.PollInterval, Polled: true, MaxJobBacklog: 12, PageSize: 13,
		Windows: watermark.Windows{Overlap: 14 * time.Second}, MaxRowsPerSecond: 15, ScanByKey: true, MaxFailures: 18,
		KeepPrevious: 7 * day, ExpireEvery: 19 * time.Second, ExpireRowsPerSecond: 20,
		VerifyEvery: 21 * time.Hour, VerifyRepairs: true, VerifyRowsPerSecond: 22,
	})
	for _, off := range []string{"off", `"off"`, "false"} {
		same(t, mustParse(t, complete("http: {listen: "+off+"}")).HTTP.Listen, "")
	}
}

func TestDefinition(t *testing.T) {
	same(t, mustParse(t, sample(t)).Indexes["products"], model.Definition{
		Selection: model.Selection{
			Table: "products", Where: "status <> 'draft'", Columns: []string{"id", "title", "价格"},
			Computed: map[string]model.Computed{"in_stock": {SQL: "stock > 0", Type: "boolean"}},
			Include: map[string]model.Include{
				"brand":    {Selection: model.Selection{Table: "brands"}, Join: map[string]string{"id": "brand_id"}},
				"variants": {Selection: model.Selection{Table: "variants"}, Join: map[string]string{"product_id": "id"}, Many: true, OrderBy: "position"},
				"tags": {
					Selection: model.Selection{Table: "tags"}, Join: map[string]string{"id": "tag_id"}, Many: true,
					Through: &model.Link{Table: "product_tags", Join: map[string]string{"product_id": "id"}},
				},
			},
		},
		UpdatedAt: "updated_at", ExpiresAt: "sale_ends_at",
		Settings: json.RawMessage(`{"number_of_shards":1}`),
		Mappings: json.RawMessage(`{"properties":{"title":{"analyzer":"english","type":"text"}}}`),
	})
}

func TestOtherFormsGiveTheSameConfiguration(t *testing.T) {
	clean := sample(t)
	t.Setenv("PAGE", "500")
	t.Setenv("EMPTY", "")
	edit := func(pairs ...string) string {
		text := strings.NewReplacer(pairs...).Replace(clean)
		if text == clean {
			t.Fatalf("%q changes nothing", pairs)
		}
		return text
	}
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, bom).NewEncoder().String(edit("\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	var tree any
	if err := yaml.Unmarshal([]byte(clean), &tree); err != nil {
		t.Fatal(err)
	}
	asJSON, err := json.MarshalIndent(tree, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM":               "\ufeff" + clean,
		"CRLF":              edit("\n", "\r\n"),
		"UTF-16LE":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 unmarked":   utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"JSON":              strings.ReplaceAll(string(asJSON), "/", `\/`),
		"document markers":  "---\n" + clean + "---\n# end\n",
		"quoted scalars":    edit("500", `"500"`, "many: true", `many: "True"`, "shards: 1", `shards: "1"`),
		"number spellings":  edit("500", "5_00.0", "3m", "180 s", "shards: 1", "shards: 1.0"),
		"lone values":       edit("[broker.example:9092]", "broker.example:9092", "[id, title, 价格]", "id, title, 价格"),
		"lists of one":      edit("http://search.example:9200", "[http://search.example:9200/]", "position", "[position]"),
		"no scheme or port": edit("http://search.example:9200", "search.example", "mysql://", "", ":3306", "", ":9092", ""),
		"Go DSN":            edit("mysql://", "", "db.example:3306", "tcp(db.example:3306)"),
		"JDBC URL":          edit("mysql://search:${MYSQL_PASSWORD}@db.example:3306/shop", "jdbc:mysql://db.example/shop?user=search&password=${MYSQL_PASSWORD}"),
		"Kafka's listener":  edit("[broker", "[PLAINTEXT://broker"),
		"variables":         edit("500", "${PAGE}", "3m", "${EMPTY:-3m}", "name: shop", "name: sh${TIDEMARK_UNSET:-op}"),
		"block scalar":      edit("where: status", "where: |\n      status"),
		"anchors and merges": "x-a: &a {many: true, table: other}\nx-b: &b {many: false, order_by: position}\nx-key: &key {product_id: id}\n" +
			edit("{product_id: id}, many: true, order_by: position", "*key, <<: [*a, *b]", "{product_id: id}", "*key"),
	} {
		t.Run(name, func(t *testing.T) { same(t, mustParse(t, text), mustParse(t, clean)) })
	}
}

func TestCanonicalJSON(t *testing.T) {
	t.Setenv("N", "3")
	for written, want := range map[string]string{
		`{b: 1, a: {d: [], c: ~}}`:                            `{"a":{"c":null,"d":[]},"b":1}`,
		`{n: [18446744073709551617, 0.10, 1e3, -.5, +2]}`:     `{"n":[18446744073709551617,0.1,1000,-0.5,2]}`,
		`{n: 0.1234567890123456789012345}`:                    `{"n":0.1234567890123456789012345}`,
		`{s: ["1", 007, no, 2026-06-24, 1s, .inf, 1e999999]}`: `{"s":["1","007","no","2026-06-24","1s",".inf","1e999999"]}`,
		`{1: True, s: "$${N} ${N}"}`:                          `{"1":true,"s":"${N} 3"}`,
		`{}`:                                                  ``,
	} {
		same(t, string(mustParse(t, complete("indexes: {a: {table: a, mappings: "+written+"}}")).Indexes["a"].Mappings), want)
	}
	c := mustParse(t, `{"name": "a", "mysql": {"url": "u@db/a"}, "elasticsearch": {"url": "s"}, "indexes": {"a": {"table": "\ud83d\ude00"}}}`)
	same(t, c.Indexes["a"].Table, "😀")
}

func TestMistakes(t *testing.T) {
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x]"
	for i := 1; i < 20; i++ {
		bomb += fmt.Sprintf("\nx-%d: &a%[1]d [%s]", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range []struct{ text, want string }{
		{"indexes:\n  a:\n    table: a\n    colums: [id]", "indexes.a.colums: unknown key; did you mean columns? (configuration line 4)"},
		{"scan: {pageSize: 1}", "did you mean page_size?"},
		{"mysql: {url: u@db/a, user: u}", "did you mean username?"},
		{"log: {colour: red}", "the keys here are: format, level"},
		{"{\n\"name\": \"a\",\n\"lains\": 1}", "did you mean lanes? (configuration line 3)"},
		{"lanes: 1\nlanes: 2", "lanes: the key is given twice, first on line 1; keep one (configuration line 2)"},
		{`{"lanes": 1, "lanes": 2}`, "given twice"},
		{"lanes: ${TIDEMARK_UNSET}", "lanes: the environment variable TIDEMARK_UNSET is not set"},
		{"lanes: ${1}", "a variable is written ${NAME}"},
		{"kafka:\n  brokers: [${BROKER}]", "put a value with a variable in quotes"},
		{"scan:\n\tpage_size: 1", "line 2 is indented with a tab"},
		{"```yaml", "line 1 is a Markdown fence"},
		{"lanes:\u00a01", "line 1 has a no-break"},
		{"{\n\t// why\n\t\"lanes\": 1}", "line 2 is a comment"},
		{"indexes:\n  a:\n    where: `key` > 0", "line 3 has a value that starts with a backtick"},
		{"indexes:\n  a:\n    columns: [id, `key`]", "line 3 has a value that starts with a backtick"},
		{"indexes:\n  a:\n    where: 'live' = status", "line 3 goes on after a closing quote"},
		{"indexes:\n  a:\n    where: title <> 'to do: this'", "line 3 has a colon and a space"},
		{"indexes: {a: {table: a, computed: {b: CONCAT(c, d)}}}", "put one with a comma in quotes"},
		{"lanes: 0", "must be from 1 to 64"},
		{"lanes: 99999999999999999999", "out of range"},
		{"lanes: [1]", "expected a single value"},
		{"scan: {page_size: 2.000}", "not a whole number"},
		{"scan: 5", "scan: expected keys with values"},
		{"lease: 10", `"10" is not a duration`},
		{"lease: 1h", "from 1s to 5m"},
		{"limits: {max_document_bytes: 8 parsecs}", "not a size"},
		{"verify: {repair: perhaps}", "neither true nor false"},
		{"mysql: {url: u@db/a, mode: cdc}", "not one of: binlog, poll"},
		{"mysql: {url: u@db/a, time_zone: Local}", "not a time zone"},
		{"http: {listen: localhost}", "not an address"},
		{"name:", "name: missing"},
		{"name: My Shop", "cannot name an index and a topic"},
		{"kafka: {topic: t}", "kafka.brokers: missing"},
		{"kafka: {brokers: b, topic: a/b}", "cannot name a topic"},
		{"kafka: {brokers: SSL://b:9093}", "set kafka.tls"},
		{"kafka: {brokers: b, sasl: {username: u}}", "kafka.sasl.password: missing"},
		{"indexes: {}", "at least one index"},
		{"indexes: {a: }", "indexes.a.table: missing"},
		{"indexes: {Items: {table: a}}", "lower case: items"},
		{`indexes: {"a*": {table: a}}`, "cannot have spaces or any of"},
		{"indexes: {_all: {table: a}}", "cannot start with"},
		{"indexes: {" + strings.Repeat("é", 121) + ": {table: a}}", "1 to 240 bytes"},
		{"indexes: {tidemark-shop: {table: a}}", "state index"},
		{"indexes: {a: {table: a}, a-000001: {table: a}}", "a generation of a"},
		{"indexes: {a: {table: a, columns: ' '}}", "write [] for none"},
		{"indexes: {a: {table: a, id: {sku}}}", "needs quotes"},
		{"indexes: {a: {table: a, fields: {tags: {split: ,}}}}", "a comma needs its quotes"},
		{"indexes: {a: {table: a, fields: {tags: {split: ',', as: json}}}}", "give one of"},
		{"indexes: {a: {table: a, fields: {at: {time_zone: Mars}}}}", "is not a time zone"},
		{"indexes: {a: {table: a, include: {b: {table: b, join: {id: b}, ancestors: parent_id}}}}", "such as {id: parent_id}"},
		{"indexes: {a: {table: a, exclude: [null]}}", "exclude[0]: missing"},
		{"indexes: {a: {table: a, columns: x, exclude: y}}", "not both"},
		{"indexes: {a: {table: a, where: !deleted }}", "put it in quotes"},
		{"indexes: {a: {table: a, include: {b: {table: b, join: b_id}}}}", "indexes.a.include.b.join: give {"},
		{"indexes: {a: {table: a, include: {b: &b {table: b, include: {again: *b}}}}}", "include.b.include.again: this alias is inside its own anchor"},
		{"x-a: &a {<<: *a}", "inside its own anchor"},
		{"scan: {<<: 1}", "<< merges keys"},
		{bomb, "more than 100000 values"},
		{"x-a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "more than 64 levels"},
		{"#" + strings.Repeat("x", 1<<20), "larger than 1 MiB"},
		{"lanes: 1\n---\nlanes: 2", "a second YAML document"},
		{"\n# caf\xe9", "line 2 is not UTF-8"},
	} {
		text := c.text
		if !strings.HasPrefix(text, "{") {
			text = complete(text)
		}
		refused(t, text, c.want)
	}
	refused(t, "# nothing", "the configuration is empty")
	refused(t, "- a", "expected keys with values")
}

func refused(t *testing.T, text, want string) (message string) {
	t.Helper()
	_, err := Parse([]byte(text))
	if _, ok := errors.AsType[*model.ConfigError](err); !ok || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q\n got %v\nwant a ConfigError with %q", text, err, want)
	}
	return fmt.Sprint(err)
}

func TestMistakesAreReportedTogetherInOrder(t *testing.T) {
	message := refused(t, complete("stall_after: x\nlanes: x\nlease: x"), "")
	var keys []string
	for line := range strings.Lines(message) {
		keys = append(keys, line[:strings.Index(line, ":")])
	}
	same(t, keys, []string{"stall_after", "lanes", "lease"})
}

func TestLoadNamesTheFile(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{filepath.Join(dir, "absent.yaml"), dir, writeFile(t, dir, "bad.yaml", "lanes: x")} {
		_, err := Load(path)
		if _, ok := errors.AsType[*model.ConfigError](err); !ok || !strings.Contains(err.Error(), path) {
			t.Errorf("Load(%s) = %v", path, err)
		}
	}
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The end-to-end tests run these with other addresses. This reads them as written.
func TestTheManualsExamplesLoad(t *testing.T) {
	t.Setenv("MYSQL_PASSWORD", "p")
	for _, page := range []string{"configuration.md", "security.md", "migrating.md"} {
		manual, err := os.ReadFile("../../docs/" + page)
		if err != nil {
			t.Fatal(err)
		}
		examples := strings.Split(string(manual), "```yaml\n")[1:]
		if len(examples) == 0 {
			t.Fatalf("%s has no examples", page)
		}
		for _, example := range examples {
			example, _, _ = strings.Cut(example, "```")
			same(t, mustParse(t, complete(example)).Notices, nil)
		}
	}
}
