package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/changes"
	"github.com/tidemark/tidemark/internal/model"
)

const serversOfShop = "name: shop\nmysql: {url: 'mysql://u:p@db/shop'}\nelasticsearch: {url: es}\nindexes:\n"

func parseIndexes(t *testing.T, indexes string) *Config {
	t.Helper()
	c, err := Parse([]byte(serversOfShop + indexes))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// So going from copies to for_each takes no rebuild.
func TestAnEntryGivesTheDefinitionThatOneWouldWrite(t *testing.T) {
	made := parseIndexes(t, `
  p_{lang}:
    for_each: [{lang: pt-br, col: pt, analyzer: portuguese, store: -7, shop: "O'Neil \"x\"", suffix: ""}]
    table: products_{col}
    where: "store = {store} AND lang = '{lang}' AND shop = '{shop}' AND title{suffix} > '' -- it's {shop}"
    columns: [id, "title_{col}"]
    id: "{id}-{lang}"
    ingest_pipeline: clean_{col}
    mappings: {properties: {"title_{col}": {type: text, analyzer: {analyzer}}}}
    aliases: {"all_{col}": {filter: {terms: {x: ["{store}", "{shop}", "{other}"]}}}}
`).Indexes["p_pt-br"]
	written := parseIndexes(t, `
  p_pt-br:
    table: products_pt
    where: "store = -7 AND lang = 'pt-br' AND shop = 'O''Neil \"x\"' AND title > '' -- it's {shop}"
    columns: [id, title_pt]
    id: "{id}-pt-br"
    ingest_pipeline: clean_pt
    mappings: {properties: {title_pt: {type: text, analyzer: portuguese}}}
    aliases: {all_pt: {filter: {terms: {x: [-7, "O'Neil \"x\"", "{other}"]}}}}
`).Indexes["p_pt-br"]
	want := []model.KeyChange{{Key: "for_each.pattern", To: `"p_{lang}"`, InPlace: true}}
	if got := changes.Between(written, made); !slices.Equal(got, want) {
		t.Errorf("they differ in %+v", got)
	}
}

func TestValuesThatCouldBeReadAsSyntaxAreLeftToThePlan(t *testing.T) {
	d := parseIndexes(t, `
  p_{n}:
    for_each: [{n: 1, path: 'a\', braces: "{id}", table: a.b, lang: en, unused: '\'}]
    table: "{table}"
    where: p = '{path}'
    id: "{id}-{braces}"
    routing: "{lang}"
`).Indexes["p_1"]
	got := []string{d.Table, d.Where, d.ID, d.Routing}
	if want := []string{"{table}", "p = '{path}'", "{id}-{braces}", "{lang}"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if want := map[string]string{"path": `a\`, "braces": "{id}", "table": "a.b", "lang": "en"}; !maps.Equal(d.Values, want) {
		t.Errorf("the values are %q, want %q", d.Values, want)
	}
}

func numberedEntries(count int) string {
	entries := make([]string, count)
	for i := range entries {
		entries[i] = fmt.Sprintf("{n: %d}", i)
	}
	return "[" + strings.Join(entries, ",") + "]"
}

func TestMistakesInForEach(t *testing.T) {
	t.Setenv("TENANT", "a")
	for indexes, want := range map[string]string{
		`"p_{tenant}": {table: t}`:                                                       "placeholder that nothing fills in",
		`"p_{a}_{b}": {table: t, for_each: [{a: x}]}`:                                    `gives the name "p_x_{b}"`,
		`p: {table: t, for_each: [{a: x}]}`:                                              "needs a placeholder",
		`"p_{a}": {table: t, for_each: [{a: X}]}`:                                        "must be in lower case",
		`"p_{a}": {table: t, for_each: [{a: "*"}]}`:                                      "cannot have spaces or any of",
		`"p_{a}": {table: t, for_each: [{a: x}, {a: x}]}`:                                "two indexes would be named p_x",
		`"p_{a}": {table: t, for_each: [en, de]}`:                                        "give a list such as",
		`"p_{a}": {table: t, for_each: []}`:                                              "give a list such as",
		`"p_{a}": {table: t, for_each: {select: SELECT a, b FROM t}}`:                    "SQL with a comma in quotes",
		`"p_{a}": {tabel: t, for_each: {select: SELECT a FROM t}}`:                       "did you mean table?",
		`"p_{a}": {table: t, for_each: [{a: "${TENANT}"}]}`:                              "cannot come from a variable",
		`"p_{a}": {table: t, for_each: [{a: x, _table: y}]}`:                             "starts with a letter",
		`"p_{a}": {table: t, where: "s = {b}", for_each: [{a: x, b: 1}, {a: y}]}`:        "no value for {b}",
		`"p_{a}": {table: t, where: "s = {b}", for_each: [{a: x, b: 1 OR 1}]}`:           "must be a plain name or number",
		`"p_{a}": {table: t, where: "s_{b} = 1", for_each: [{a: x, b: -1}]}`:             "must be a plain name or number",
		`"p_{a}": {tables: "t_{b}", for_each: [{a: x, b: ".*"}]}`:                        "only letters, digits",
		`"p_{a}": {table: t, aliases: {"q_{b}": {}}, for_each: [{a: x}]}`:                "alias's name has a placeholder",
		`{"p_{n}": {table: t, for_each: ` + numberedEntries(500) + `}, q: {table: t}}`:   "there are 501, and a pipeline may have 500",
		`p: {sources: [{table: u}, {table: t, for_each: ` + numberedEntries(256) + `}]}`: "it has 257 sources",
	} {
		if _, err := Parse([]byte(serversOfShop + "  " + indexes)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.90s gives %v, want %q", indexes, err, want)
		}
	}
}

func codes(codes ...string) SelectEntries {
	return func(query model.EntryQuery) (rows []model.Entry, _ error) {
		for _, code := range codes[:min(len(codes), query.Limit)] {
			rows = append(rows, model.Entry{"code": &code})
		}
		return rows, nil
	}
}

func TestWhatWasAppliedOutranksASelect(t *testing.T) {
	const file = `
  shop_all: {table: offers}
  shop_{code}: {for_each: {select: SELECT code FROM stores}, table: offers}
  site: {sources: [{for_each: {select: SELECT code FROM stores}, table: pages, id: "{id}-{code}"}]}
`
	expand := func(file string, applied map[string]model.Definition, now ...string) map[string]model.Definition {
		t.Helper()
		c, err := parseIndexes(t, file).Expand(applied, codes(now...))
		if err != nil {
			t.Fatal(err)
		}
		return c.Indexes
	}
	hasShops := func(indexes map[string]model.Definition, want string) {
		t.Helper()
		if got := strings.Join(slices.Sorted(maps.Keys(indexes)), " "); got != want+" site" {
			t.Errorf("the indexes are %s, want %s site", got, want)
		}
	}
	applied := expand(file, nil, "a", "b")
	hasShops(applied, "shop_a shop_all shop_b")
	if reordered := expand(file, nil, "b", "a"); !reflect.DeepEqual(reordered, applied) {
		t.Error("the order of the rows counts")
	}
	if restarted := expand(file, applied); !reflect.DeepEqual(restarted, applied) {
		t.Errorf("with no rows, a restart has %v", restarted)
	}
	// Another select must be run, but drops nothing.
	hasShops(expand(strings.ReplaceAll(file, "stores", "shops"), applied, "b", "c"), "shop_a shop_all shop_b shop_c")
	// So must one whose indexes were once copies, or they would get no more changes.
	applied["shop_a"] = model.Definition{}
	hasShops(expand(file, applied, "a", "b"), "shop_a shop_all shop_b")

	if _, err := parseIndexes(t, file).Expand(nil, codes()); err == nil || !strings.Contains(err.Error(), "would leave site empty") {
		t.Errorf("no sources give %v", err)
	}
	if _, err := parseIndexes(t, file).Expand(nil, codes(make([]string, 900)...)); err == nil || !strings.Contains(err.Error(), "more than 500 rows") {
		t.Errorf("900 rows give %v", err)
	}
}
