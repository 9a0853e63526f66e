package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// recipesPage has schemas of its own, in testdata/recipes.
const recipesPage = "docs/recipes.md"

// recipeData is a file of SQL that makes the tables, then one change a line, then the documents after them all.
type recipeData struct{ tables, changes, documents string }

func readRecipeData(t *testing.T, name string) (data recipeData) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "recipes", name+".sql"))
	if err != nil {
		t.Fatal(err)
	}
	tables, rest, _ := strings.Cut(string(text), "-- Changes\n")
	data.tables = tables
	data.changes, data.documents, _ = strings.Cut(rest, "-- Documents\n")
	return data
}

const shopwareID = "0190a1b2c3d47e5f8a6b7c8d9e0f1a2b:000000000000000000000000000000aa"

// recipes holds what the page leaves unsaid, by its sections' anchors.
var recipes = map[string]struct {
	// ids are those of all the documents at first. The page shows the first, and its search finds only that.
	ids []string
	// found is what the search finds after the changes.
	found []string
	// warnings match those of check, in order.
	warnings []string
}{
	"wordpress":        {ids: []string{"7"}, warnings: []string{"no index on meta_value"}},
	"magento":          {ids: []string{"1"}, warnings: []string{`cascades from \w+.eav_attribute`, `cascades from \w+.store`}},
	"laravel":          {ids: []string{"1"}},
	"shopware":         {ids: []string{shopwareID}, warnings: []string{`cascades from \w+.language`}},
	"parent-and-child": {ids: []string{"answer-1", "answer-2", "question-1", "question-2"}, found: []string{"answer-2"}},
	"synonyms":         {ids: []string{"1", "2"}, found: []string{"2"}},
	"vector-search":    {ids: []string{"1", "2", "3"}, found: []string{"2"}},
}

func TestDocsRecipes(t *testing.T) {
	t.Parallel()
	p := readPage(t, recipesPage)
	sections := p.anchors()[1:]
	if !slices.Equal(slices.Sorted(slices.Values(sections)), slices.Sorted(maps.Keys(recipes))) {
		t.Fatalf("the page has the sections %q", sections)
	}
	for i, name := range sections {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var blocks []string
			for _, b := range p.blocks {
				if b.section == i+1 {
					blocks = append(blocks, b.text)
				}
			}
			if len(blocks) < 2 {
				t.Fatal("a recipe is a configuration, a document, and any searches")
			}
			newRig(t, setup{}).followRecipe(name, blocks[0], blocks[1], blocks[2:])
		})
	}
}

var tableKey = regexp.MustCompile(`\btable: (\w+)`)

func (r *rig) followRecipe(name, config, shown string, searches []string) {
	data, recipe := readRecipeData(r.T, name), recipes[name]
	for _, table := range tableKey.FindAllStringSubmatch(config, -1) {
		r.shows(data.changes, `(?m)^(UPDATE|INSERT INTO|DELETE FROM) `+table[1]+`\b`)
	}
	if replaced := r.withoutMissingTypes(config); replaced != config {
		config, searches = replaced, nil
	}
	r.exec(data.tables)
	example := completeExample(r.T, config)
	index := slices.Collect(maps.Keys(example["indexes"].(document)))[0]
	r.configureExample(example)
	r.warnsOnlyOf(recipe.warnings...)
	r.start("run")
	r.wait()

	before := r.allDocuments(index)
	if ids := slices.Sorted(maps.Keys(before)); !slices.Equal(ids, recipe.ids) {
		r.failf("the ids are %q, want %q", ids, recipe.ids)
	}
	r.must(sameJSON(json.RawMessage(shown), before[recipe.ids[0]]))
	r.eachFinds(index, searches, recipe.ids[:1])

	// One at a time, since any change that is followed would bring the others with it.
	for change := range strings.Lines(data.changes) {
		r.exec(change)
		r.wait()
		after := r.allDocuments(index)
		if maps.EqualFunc(before, after, func(a, b json.RawMessage) bool { return sameJSON(a, b) == nil }) {
			r.failf("no document changed after %s", change)
		}
		before = after
	}
	last, err := json.Marshal(before)
	r.must(err)
	r.must(sameJSON(json.RawMessage(data.documents), last))
	r.eachFinds(index, searches, recipe.found)
	r.tidemark("verify")
	for _, job := range r.status().Jobs {
		if job.Kind == "reconcile" {
			r.failf("the changes cost a reconcile")
		}
	}
}

// withoutMissingTypes puts a plain type in place of each that this engine's build has no module for.
func (r *rig) withoutMissingTypes(config string) string {
	r.Helper()
	_, modules, err := r.engine.Do(r.ctx, http.MethodGet, "/_nodes/_local/plugins", nil)
	r.must(err)
	if !strings.Contains(string(modules), `"analysis-common"`) {
		config = regexp.MustCompile(`type: synonym_graph[^}]*`).ReplaceAllString(config, "type: stop")
	}
	if !strings.Contains(string(modules), `"parent-join"`) {
		config = regexp.MustCompile(`type: join, relations: \{[^}]*\}`).ReplaceAllString(config, "type: object, enabled: false")
	}
	if !r.serverIs("elasticsearch") {
		config = regexp.MustCompile(`type: dense_vector[^}]*`).ReplaceAllString(config, "type: float")
	}
	return config
}

// warnsOnlyOf requires that check passes, with one warning about the indexes for each pattern.
func (r *rig) warnsOnlyOf(patterns ...string) {
	r.Helper()
	warnings := slices.DeleteFunc(r.check(0), func(f finding) bool { return f.Severity == "ok" || !strings.HasPrefix(f.Subject, "indexes.") })
	if !slices.EqualFunc(warnings, patterns, func(f finding, pattern string) bool { return regexp.MustCompile(pattern).MatchString(f.Seen) }) {
		r.Errorf("the warnings are %q, want %q", warnings, patterns)
	}
}

func (r *rig) allDocuments(index string) map[string]json.RawMessage {
	r.Helper()
	// Elasticsearch 9 returns vectors only if they are asked for by name.
	hits, err := r.engine.Search(r.ctx, r.alias(index), `{"size": 100, "_source": {"includes": ["*", "embedding"]}}`)
	r.must(err)
	documents := map[string]json.RawMessage{}
	for _, hit := range hits {
		documents[hit.ID] = hit.Source
	}
	return documents
}

func (r *rig) eachFinds(index string, searches, want []string) {
	r.Helper()
	for _, search := range searches {
		hits, err := r.engine.Search(r.ctx, r.alias(index), search)
		r.must(err)
		var ids []string
		for _, hit := range hits {
			ids = append(ids, hit.ID)
		}
		if !slices.Equal(ids, want) {
			r.failf("%s finds %q, want %q", search, ids, want)
		}
	}
}
