package rig

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// RecipeData is a file of SQL that makes the tables, then one change a line, then the documents after them all.
type RecipeData struct{ Tables, Changes, Documents string }

func ReadRecipeData(t *testing.T, name string) (data RecipeData) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "testdata", "recipes", name+".sql"))
	if err != nil {
		t.Fatal(err)
	}
	tables, rest, _ := strings.Cut(string(text), "-- Changes\n")
	data.Tables = tables
	data.Changes, data.Documents, _ = strings.Cut(rest, "-- Documents\n")
	return data
}

// WithoutMissingTypes puts a plain type in place of each that this engine's build has no module for.
func (r *Rig) WithoutMissingTypes(config string) string {
	r.Helper()
	_, modules, err := r.Engine.Do(r.Ctx, http.MethodGet, "/_nodes/_local/plugins", nil)
	r.Must(err)
	if !strings.Contains(string(modules), `"analysis-common"`) {
		config = regexp.MustCompile(`type: synonym_graph[^}]*`).ReplaceAllString(config, "type: stop")
	}
	if !strings.Contains(string(modules), `"parent-join"`) {
		config = regexp.MustCompile(`type: join, relations: \{[^}]*\}`).ReplaceAllString(config, "type: object, enabled: false")
	}
	if !r.ServerIs("elasticsearch8") {
		config = regexp.MustCompile(`type: dense_vector[^}]*`).ReplaceAllString(config, "type: float")
	}
	return config
}
