package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tidemark/tidemark/pipeline/config"
)

// A release's JSON Schema lists its keys, with their defaults, ranges and choices.
func TestReleasedKeysAreStillAccepted(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/releases/*/tidemark.schema.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no golden copies: %v", err)
	}
	// The parser's answer to a key that never existed shows what to look for.
	if _, err := config.Parse([]byte(withValue(t, []string{"qqqqqqqq"}, "1"))); err == nil || !strings.Contains(err.Error(), "qqqqqqqq: unknown key") {
		t.Fatalf("an unknown key gives: %v", err)
	}
	for _, file := range paths {
		schema, err := jsonschema.NewCompiler().Compile(file)
		if err != nil {
			t.Fatal(err)
		}
		eachKey(schema, nil, func(path []string, key *jsonschema.Schema) {
			if len(path) == 0 {
				return
			}
			name := strings.Join(path, ".")
			if _, err := config.Parse([]byte(withValue(t, path, "1"))); err != nil && strings.Contains(err.Error(), name+": unknown key") {
				t.Errorf("%s has the key %s, which is now refused: %v", file, name, err)
			}
			for _, value := range validValues(key) {
				written, err := json.Marshal(value)
				if err != nil {
					t.Fatal(err)
				}
				if _, err := config.Parse([]byte(withValue(t, path, string(written)))); err != nil {
					t.Errorf("%s allows %s: %s, which is now refused: %v", file, name, written, err)
				}
			}
		})
	}
}

// A changed default breaks the files that leave the key out, so the changelog must name the key.
func TestChangedDefaultsAreInTheChangelog(t *testing.T) {
	changelog, err := os.ReadFile("../../../CHANGELOG.md")
	if err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob("../../testdata/releases/*/tidemark.schema.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no golden copies: %v", err)
	}
	now := defaultsOf(compileSchema(t))
	for _, file := range paths {
		schema, err := jsonschema.NewCompiler().Compile(file)
		if err != nil {
			t.Fatal(err)
		}
		release := filepath.Base(filepath.Dir(file))
		since, _, listed := strings.Cut(string(changelog), "\n## "+release)
		if !listed {
			t.Fatalf("the changelog has no section for %s", release)
		}
		for name, was := range defaultsOf(schema) {
			if is, has := now[name]; has && is != was && !strings.Contains(since, "`"+name+"`") {
				t.Errorf("%s was %s by default in %s and is now %s, but no later section of the changelog names it", name, was, release, is)
			}
		}
	}
}

func defaultsOf(schema *jsonschema.Schema) map[string]string {
	defaults := map[string]string{}
	eachKey(schema, nil, func(path []string, key *jsonschema.Schema) {
		if key.Default != nil {
			defaults[strings.Join(path, ".")] = fmt.Sprint(*key.Default)
		}
	})
	return defaults
}

func validValues(key *jsonschema.Schema) (values []any) {
	if key.Default != nil {
		values = append(values, *key.Default)
	}
	if key.Minimum != nil && key.Maximum != nil {
		values = append(values, key.Minimum.Num(), key.Maximum.Num())
	}
	for _, form := range key.AnyOf {
		if form.Enum != nil {
			values = append(values, form.Enum.Values...)
		}
	}
	return values
}
