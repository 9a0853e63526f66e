package manual

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// recipesPage has schemas of its own, in ../testdata/recipes.
const recipesPage = "docs/recipes.md"

const shopwareID = "0190a1b2c3d47e5f8a6b7c8d9e0f1a2b:000000000000000000000000000000aa"

// recipes holds what the page leaves unsaid, by its sections' anchors.
var recipes = map[string]struct {
	// indexes are those that for_each makes. The page is about the first, and the others' ids start with INDEX/.
	indexes []string
	// ids are those of all the documents at first, in order. The page shows the first.
	ids []string
	// foundAtFirst is what the search finds, if not just that document, and found what it finds after the changes.
	foundAtFirst, found []string
	// warnings match those of check, in order.
	warnings []string
}{
	"wordpress": {ids: []string{"7", "70"}, foundAtFirst: []string{"70", "7"}, found: []string{"70"}, warnings: []string{"no index on meta_value"}},
	"magento": {
		indexes: []string{"products_de", "products_en"}, ids: []string{"1", "3", "products_en/1"},
		foundAtFirst: []string{"3", "1"}, found: []string{"3"},
	},
	"laravel":          {ids: []string{"1"}},
	"shopware":         {ids: []string{shopwareID}},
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
			followRecipe(rig.New(t, rig.Setup{}), name, blocks[0], blocks[1], blocks[2:])
		})
	}
}

var tableKey = regexp.MustCompile(`\btable: (\w+)`)

func followRecipe(r *rig.Rig, name, config, shown string, searches []string) {
	data, recipe := rig.ReadRecipeData(r.T, name), recipes[name]
	for _, table := range tableKey.FindAllStringSubmatch(config, -1) {
		r.Shows(data.Changes, `(?m)^(UPDATE|INSERT INTO|DELETE FROM) `+table[1]+`\b`)
	}
	if replaced := r.WithoutMissingTypes(config); replaced != config {
		config, searches = replaced, nil
	}
	r.Exec(data.Tables)
	example := completeExample(r.T, config)
	indexes, foundAtFirst := recipe.indexes, recipe.foundAtFirst
	if indexes == nil {
		indexes = slices.Collect(maps.Keys(example["indexes"].(rig.Document)))
	}
	if foundAtFirst == nil {
		foundAtFirst = recipe.ids[:1]
	}
	configureExample(r, example)
	warnsOnlyOf(r, recipe.warnings...)
	r.Start("run")
	r.Wait()

	before := allDocuments(r, indexes)
	if ids := slices.Sorted(maps.Keys(before)); !slices.Equal(ids, recipe.ids) {
		r.Failf("the ids are %q, want %q", ids, recipe.ids)
	}
	r.Must(rig.SameJSON(json.RawMessage(shown), before[recipe.ids[0]]))
	eachFinds(r, indexes[0], searches, foundAtFirst)

	// One at a time, since any change that is followed would bring the others with it.
	for change := range strings.Lines(data.Changes) {
		r.Exec(change)
		r.Wait()
		after := allDocuments(r, indexes)
		if maps.EqualFunc(before, after, func(a, b json.RawMessage) bool { return rig.SameJSON(a, b) == nil }) {
			r.Failf("no document changed after %s", change)
		}
		before = after
	}
	last, err := json.Marshal(before)
	r.Must(err)
	r.Must(rig.SameJSON(json.RawMessage(data.Documents), last))
	eachFinds(r, indexes[0], searches, recipe.found)
	r.Tidemark("verify")
	for _, job := range r.Status().Jobs {
		if job.Kind == "reconcile" {
			r.Failf("the changes cost a reconcile")
		}
	}
}

// warnsOnlyOf requires that check passes, with one warning about the indexes for each pattern.
func warnsOnlyOf(r *rig.Rig, patterns ...string) {
	r.Helper()
	warnings := slices.DeleteFunc(r.Check(0), func(f rig.Finding) bool { return f.Severity == "ok" || !strings.HasPrefix(f.Subject, "indexes.") })
	if !slices.EqualFunc(warnings, patterns, func(f rig.Finding, pattern string) bool { return regexp.MustCompile(pattern).MatchString(f.Seen) }) {
		r.Errorf("the warnings are %q, want %q", warnings, patterns)
	}
}

func allDocuments(r *rig.Rig, indexes []string) map[string]json.RawMessage {
	r.Helper()
	documents := map[string]json.RawMessage{}
	for i, index := range indexes {
		// Elasticsearch 9 returns vectors only if they are asked for by name.
		hits, err := r.Engine.Search(r.Ctx, r.Alias(index), `{"size": 100, "_source": {"includes": ["*", "embedding"]}}`)
		r.Must(err)
		for _, hit := range hits {
			if i > 0 {
				hit.ID = index + "/" + hit.ID
			}
			documents[hit.ID] = hit.Source
		}
	}
	return documents
}

func eachFinds(r *rig.Rig, index string, searches, want []string) {
	r.Helper()
	for _, search := range searches {
		hits, err := r.Engine.Search(r.Ctx, r.Alias(index), search)
		r.Must(err)
		var ids []string
		for _, hit := range hits {
			ids = append(ids, hit.ID)
		}
		if !slices.Equal(ids, want) {
			r.Failf("%s finds %q, want %q", search, ids, want)
		}
	}
}
