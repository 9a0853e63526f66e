// Package schema holds the JSON Schema and the configuration's parser to each other. It is in this
// module so that programs which import Tidemark do not inherit the validator.
package schema

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/pipeline/config"
)

const schemaPath = "../../../docs/tidemark.schema.json"

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(schemaPath)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func validate(t *testing.T, schema *jsonschema.Schema, text string) error {
	t.Helper()
	var tree any
	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return schema.Validate(tree)
}

// everySection has only required keys. Where the user chooses a name, it is x.
const everySection = `
name: shop
mysql: {url: u@db/shop}
elasticsearch: {url: search}
kafka: {brokers: broker, sasl: {username: u, password: p}}
embedders: {x: {url: models, model: m}}
indexes:
  x:
    table: a
    embeddings: {x: {text: "{a}"}}
    computed: {x: {sql: a}}
    fields: {x: {as: json}}
    include:
      x: {table: b, join: {x: a}, computed: {x: {sql: a}}, through: {table: c, join: {x: a}, computed: {x: {sql: a}}}}
`

// withValue returns everySection with the YAML of a value put at a path.
func withValue(t *testing.T, path []string, written string) string {
	t.Helper()
	var root map[string]any
	var value any
	if err := yaml.Unmarshal([]byte(everySection), &root); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(written), &value); err != nil {
		t.Fatal(err)
	}
	if slices.Contains(path, "servers") && path[0] == "mysql" {
		root["mysql"] = map[string]any{"servers": map[string]any{"x": map[string]any{"url": "u@db/shop"}}}
	}
	if slices.Contains(path, "chunk") && path[len(path)-1] == "overlap" {
		largest := map[string]any{"text": "{a}", "chunk": map[string]any{"size": 100_000}}
		root["indexes"] = map[string]any{"x": map[string]any{"table": "a", "embeddings": map[string]any{"x": largest}}}
	}
	switch value {
	case "AWS_MSK_IAM":
		root["kafka"] = map[string]any{"brokers": "b"}
	case "OAUTHBEARER":
		root["kafka"] = map[string]any{"brokers": "b", "sasl": map[string]any{"token_url": "https://t", "client_id": "i", "client_secret": "s"}}
	}
	parent := root
	for _, key := range path[:len(path)-1] {
		if _, is := parent[key].(map[string]any); !is {
			parent[key] = map[string]any{}
		}
		parent = parent[key].(map[string]any)
	}
	parent[path[len(path)-1]] = value
	text, err := yaml.Marshal(root)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// shape is the definition that a key refers to, or else the key's own schema.
func shape(s *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case s.Ref != nil:
		return shape(s.Ref)
	case len(s.AllOf) == 1:
		return shape(s.AllOf[0])
	}
	return s
}

// eachKey visits the schema's keys, as far as an include's own includes.
func eachKey(s *jsonschema.Schema, path []string, visit func(path []string, key *jsonschema.Schema)) {
	visit(path, s)
	for name, key := range shape(s).Properties {
		if name != "$schema" && (name != "include" || !slices.Contains(path, name)) {
			eachKey(key, append(slices.Clip(path), name), visit)
		}
	}
	if entry, is := shape(s).AdditionalProperties.(*jsonschema.Schema); is {
		eachKey(entry, append(slices.Clip(path), "x"), visit)
	}
}

// The parser has no list of its keys, but it gives a section's when it meets one that is near none.
func TestSchemaHasTheParsersKeys(t *testing.T) {
	schema := compileSchema(t)
	eachKey(schema, nil, func(path []string, key *jsonschema.Schema) {
		probe := append(slices.Clip(path), "qqqqqqqq")
		text := withValue(t, probe, "1")
		var known []string
		if _, err := config.Parse([]byte(text)); err != nil {
			listed := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(strings.Join(probe, ".")) + `: unknown key; the keys here are: (.*) \(`)
			if parts := listed.FindStringSubmatch(err.Error()); parts != nil {
				known = slices.Sorted(strings.SplitSeq(parts[1], ", "))
			}
		}
		described := slices.DeleteFunc(slices.Sorted(maps.Keys(shape(key).Properties)), func(name string) bool { return name == "$schema" })
		if !slices.Equal(described, known) {
			t.Errorf("%v: the schema has %v, the parser %v", path, described, known)
		}
		if known != nil && validate(t, schema, text) == nil {
			t.Errorf("%v: the schema lets an unknown key pass", path)
		}
		if key.Description == "" && (key.Ref == nil || key.Ref.Description == "") && path[len(path)-1] != "x" {
			t.Errorf("%v has no description", path)
		}
	})
}

func TestSchemaHasTheParsersDefaultsAndRanges(t *testing.T) {
	schema := compileSchema(t)
	defaults, ranges := 0, 0
	eachKey(schema, nil, func(path []string, key *jsonschema.Schema) {
		if key.Default != nil {
			defaults++
			written, err := json.Marshal(*key.Default)
			if err != nil {
				t.Fatal(err)
			}
			text := withValue(t, path, string(written))
			got, gotErr := config.Parse([]byte(text))
			want, wantErr := config.Parse([]byte(withValue(t, path, "null")))
			if err := errors.Join(gotErr, wantErr, validate(t, schema, text)); err != nil {
				t.Fatalf("%v: %v", path, err)
			}
			got.HTTP.Chosen = false
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%v:\nthe schema's default gives %+v\nthe parser's gives %+v", path, got, want)
			}
		}
		if key.Minimum != nil {
			ranges++
			least, most := key.Minimum.Num().Int64(), key.Maximum.Num().Int64()
			for number, valid := range map[int64]bool{least - 1: false, least: true, most: true, most + 1: false} {
				bothSay(t, schema, withValue(t, path, strconv.FormatInt(number, 10)), valid)
			}
		}
	})
	if defaults == 0 || ranges == 0 {
		t.Errorf("the schema has %d defaults and %d ranges", defaults, ranges)
	}
}

func bothSay(t *testing.T, schema *jsonschema.Schema, text string, valid bool) {
	t.Helper()
	_, parserErr := config.Parse([]byte(text))
	if schemaErr := validate(t, schema, text); (parserErr == nil) != valid || (schemaErr == nil) != valid {
		t.Errorf("want valid = %t\nparser: %v\nschema: %v\nin:\n%s", valid, parserErr, schemaErr, text)
	}
}

func TestSchemaTakesAVariableForEveryValue(t *testing.T) {
	schema := compileSchema(t)
	eachKey(schema, nil, func(path []string, key *jsonschema.Schema) {
		if types := shape(key).Types; types != nil && !slices.Contains(types.ToStrings(), "string") {
			if !slices.Contains(types.ToStrings(), "object") && shape(key).Items == nil {
				t.Errorf("%v is not a section, and takes no text", path)
			}
			return
		}
		for _, written := range []string{"${VALUE}", "${VALUE:-1}"} {
			if err := validate(t, schema, withValue(t, path, written)); err != nil {
				t.Errorf("%v: %v", path, err)
			}
		}
	})
}

// sample returns a file of the parser's own tests.
func sample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../../pipeline/config/testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// complete adds to text whichever required sections it lacks.
func complete(text string) string {
	for _, line := range []string{"name: shop", "mysql: {url: u@db/shop}", "elasticsearch: {url: search}", "indexes: {a: {table: a}}"} {
		if key, _, _ := strings.Cut(line, " "); !strings.Contains("\n"+text, "\n"+key) {
			text += "\n" + line
		}
	}
	return text
}

func TestSchemaAcceptsWhatTheParserDoes(t *testing.T) {
	schema := compileSchema(t)
	t.Setenv("N", "3")
	t.Setenv("MYSQL_PASSWORD", "hunter2")
	for _, text := range []string{
		sample(t, "shop.yaml"), sample(t, "every_key.yaml"), "kafka:\nscan:\nlanes:", "$schema: tidemark.schema.json", "name: 2026",
		"x-pace: &pace {max_rows_per_second: 1}\nverify: *pace\nexpiry: {<<: *pace, interval: 1h 30m}",
		`scan: {page_size: "2_000", overlap: "${N}m", order: primaryKey, safety_margin: "0", max_rows_per_second: 1e3}`,
		`verify: {repair: "True"}`, "verify: {repair: 1}", "http: {listen: false}", "limits: {max_document_bytes: 1024}",
		"mysql: {url: u@db/a, password: 1234, time_zone: +8, mode: Poll, tls: {verify: CA}}",
		"elasticsearch: {url: [a, b], tls: yes}", "kafka: {brokers: 'a, b', tls: true}",
		"indexes: {商品: {table: order, columns: id, computed: {one: 1, twice: id * 2}}}",
	} {
		bothSay(t, schema, complete(text), true)
	}
}

func TestSchemaRefusesWhatTheParserDoes(t *testing.T) {
	schema := compileSchema(t)
	for _, text := range []string{
		"name:", "name: My Shop", "mysql: {mode: poll}", "mysql: u@db/a", "mysql: {url: u@db/a, mode: cdc}",
		"mysql: {url: u@db/a, tls: maybe}", "elasticsearch: {username: u}", "kafka: {topic: t}", "kafka: {brokers: b, sasl: {password: p}}",
		"lanes: many", "lanes: 1.5", "lanes: [1]", "lanes: ${1}", "lease: 10", "lease: soon", "scan: 5", "scan: {x-a: 1}",
		"limits: {max_document_bytes: 8 parsecs}", "verify: {repair: perhaps}", "log: {level: loud}",
		"indexes: {}", "indexes: {a: }", "indexes: {a: {where: b}}", "indexes: {Items: {table: a}}", "indexes: {_all: {table: a}}",
		"indexes: {a: {table: a, exclude: [null]}}", "indexes: {a: {table: a, mappings: text}}", "indexes: {a: {table: a, computed: {b: {type: long}}}}",
		"indexes: {a: {table: a, include: {b: {table: b}}}}", "indexes: {a: {table: a, include: {b: {table: b, join: b_id}}}}",
		"indexes: {a: {table: a, include: {b: {table: b, join: {id: b}, include: {c: {table: c}}}}}}",
	} {
		bothSay(t, schema, complete(text), false)
	}
	bothSay(t, schema, "name: shop", false)
}
