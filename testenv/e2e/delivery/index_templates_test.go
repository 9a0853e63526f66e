package delivery

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// template stores a composable or a legacy template for the case's generations and state index.
func template(r *rig.Rig, api, body string) {
	r.Helper()
	path := "/" + api + "/" + r.ID
	r.EngineSays("true", "PUT", path, fmt.Sprintf(`{"index_patterns": ["%s-*", "%s"], %s}`, r.Alias("items"), r.Pipeline(), body))
	r.AtEnd(func(ctx context.Context) error {
		_, _, err := r.Engine.Do(ctx, "DELETE", path, nil)
		return err
	})
}

func TestTemplatesCannotLoseOrDoubleDocuments(t *testing.T) {
	t.Parallel()
	const shared = `"settings": {"translog.durability": "async", "gc_deletes": "1s", "blocks.write": true, "blocks.read_only": true},
		"aliases": {"%s_all": {"filter": {"range": {"id": {"lte": 3}}}, "search_routing": "7", "is_write_index": true}}`
	for api, form := range map[string]string{
		"_index_template": `"template": {"mappings": {"_source": {"enabled": false}}, ` + shared + `}`,
		"_template":       `"mappings": {"_source": {"enabled": false}, "_routing": {"required": true}}, ` + shared,
	} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{})
			template(r, api, fmt.Sprintf(form, r.ID))
			r.CreateItems(4)
			r.Configure(rig.ItemsIndex)
			r.Start("run")
			r.Wait()
			writeIndex := `(,"is_write_index":true)`
			if api == "_template" && !r.ServerIs("elasticsearch8") {
				writeIndex += "?" // the others do not store it in a legacy template
			}
			onlyOn := func(generation int) {
				r.Helper()
				r.EngineSays(fmt.Sprintf(`^\{"%s-%06d":\{"aliases":\{"%s_all":\{"filter":\{"range":\{"id":\{"lte":3\}\}\},"search_routing":"7"%s\}\}\}\}$`,
					r.Alias("items"), generation, r.ID, writeIndex), "GET", "/_alias/"+r.ID+"_all", "")
				r.EngineSays(`"count":3\b`, "GET", "/"+r.ID+"_all/_count", "")
				r.EngineSays(`"durability":"request"`, "GET", "/"+r.Alias("items")+"/_settings", "")
				r.EngineSays(`"gc_deletes":"300s"`, "GET", "/"+r.Alias("items")+"/_settings", "")
				r.Equal("items", rig.ItemsOracle)
			}
			onlyOn(1)

			filling := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
			rebuild := r.Launch("rebuild", r.Alias("items"))
			r.Must(filling.Await(r.Ctx, 1))
			onlyOn(1)
			filling.Release()
			rebuild.EndsWith(0, "")
			onlyOn(2)
			r.Tidemark("rollback", r.Alias("items"))
			onlyOn(1)
		})
	}
}

func TestWhatATemplateLeftIsCorrected(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(3)
		r.Configure(rig.ItemsIndex)
		r.Tidemark("run", "--once")
		r.Tidemark("rebuild", r.Alias("items"))
		generations := "/" + r.Alias("items") + "-*"
		r.EngineSays("true", "PUT", generations+","+r.Pipeline()+"/_alias/"+r.ID+"_all", "")
		r.EngineSays("true", "PUT", generations+"/_settings", `{"translog.durability": "async"}`)
		r.EngineSays("deleted", "DELETE", "/"+r.Alias("items")+"/_doc/2", "") // as a crash would
		r.Answers(0, `(?s)finds each row more than once.*durability: async`, "check")

		r.Tidemark("run", "--once")
		r.EngineSays(`"count":3\b`, "GET", "/"+r.ID+"_all/_count", "")
		r.EngineSays(`^\{"[^"]*-000002":\{"aliases":\{"[^"]*":\{\}\}\}\}$`, "GET", "/_alias/"+r.ID+"_all", "")
		r.EngineSays(`"request".*"request"`, "GET", generations+"/_settings/index.translog.durability", "")
		r.Equal("items", rig.ItemsOracle)
	})
}

func TestOwnAsyncDurabilityIsKeptWithAWarning(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(1)
		r.Configure("indexes: {items: {table: items, settings: {translog: {durability: async}}}}")
		r.Answers(0, "loses acknowledged documents", "check")
		r.Answers(0, "loses acknowledged documents", "run", "--once")
		r.EngineSays(`"durability":"async"`, "GET", "/"+r.Alias("items")+"/_settings", "")
	})
}

// Engines differ in what a request may override, and check must know as much as run.
func TestTemplatesThatCannotBeOverriddenAreRefused(t *testing.T) {
	t.Parallel()
	const trimmed = `"mappings": {"_source": {"includes": ["id"]}}`
	const likeOpenSearch = `"opensearch"|"number" : "7\.10\.`
	for name, c := range map[string]struct {
		api, body, effect string
		// overriddenOn matches the answer to GET / of the engines that let it be overridden.
		overriddenOn string
	}{
		"data stream":    {"_index_template", `"data_stream": {}`, "-000001 a data stream", ""},
		"routing":        {"_index_template", `"template": {"mappings": {"_routing": {"required": true}}}`, "-000001 require a routing", likeOpenSearch},
		"trimmed":        {"_index_template", `"template": {` + trimmed + `}`, "-000001, which Tidemark reads back", likeOpenSearch},
		"legacy trimmed": {"_template", trimmed, "-000001, which Tidemark reads back", `"opensearch",\s*"number" : "[3-9]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{})
			r.CreateItems(1)
			r.Configure(rig.ItemsIndex)
			template(r, c.api, c.body)
			_, engine, err := r.Engine.Do(r.Ctx, "GET", "/", nil)
			r.Must(err)
			if c.overriddenOn != "" && regexp.MustCompile(c.overriddenOn).Match(engine) {
				r.Answers(0, "", "check")
				r.Tidemark("run", "--once")
				r.Equal("items", rig.ItemsOracle)
				return
			}
			r.Answers(2, r.Alias("items")+c.effect, "check")
			r.Answers(2, "(?s)tidemark: .*name: .*"+strings.TrimPrefix(c.effect, "-000001")+".*choose another name", "run", "--once")
		})
	}
}

// An engine that rebuilds _source reformats times and drops nulls.
func TestSourceIsStoredAsItWasWritten(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		settings := []string{`"index.derived_source.enabled": true`}
		if r.ServerIs("elasticsearch8") {
			settings = []string{`"index.mapping.source.mode": "synthetic"`, `"index.mode": "logsdb"`}
		}
		r.Exec("CREATE TABLE items (id INT PRIMARY KEY, note INT, seen DATETIME); INSERT INTO items VALUES (1, NULL, '2024-01-02 03:04:05')")
		for _, setting := range settings {
			r.Configure("indexes: {items: {table: items, settings: {" + setting + "}}}")
			r.Answers(2, "does not store _source", "check")
			r.Answers(2, "does not store _source.*remove that setting", "run", "--once")
		}
		r.Configure("indexes: {items: {table: items}}")
		for i, setting := range settings {
			if r.ServerIs("elasticsearch8") || r.ServerIs("opensearch3") { // earlier engines always store _source
				template(r, "_index_template", `"template": {"settings": {`+setting+`}}`)
			}
			r.Answers(0, "", "check")
			if i == 0 {
				r.Tidemark("run", "--once")
			} else {
				r.Tidemark("rebuild", r.Alias("items"))
			}
			r.Tidemark("verify")
			r.EngineSays(`\{"id":1,"note":null,"seen":"2024-01-02T03:04:05Z"\}`, "GET", "/"+r.Alias("items")+"/_doc/1", "")
		}
	})
}

func TestAnOutrankedDataStreamTemplateIsNoObstacle(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(1)
		r.Configure(rig.ItemsIndex)
		template(r, "_index_template", `"priority": 2`)
		weaker := "/_index_template/" + r.ID + "_weaker"
		r.EngineSays("true", "PUT", weaker, fmt.Sprintf(`{"index_patterns": ["%s*"], "priority": 1, "data_stream": {}}`, r.Alias("items")))
		r.Answers(0, "", "check")
		r.Tidemark("run", "--once")
		r.Equal("items", rig.ItemsOracle)
		r.EngineSays("true", "DELETE", weaker, "")
	})
}

func TestCheckJudgesTheIndexThatTemplatesWouldMake(t *testing.T) {
	t.Parallel()
	for api, form := range map[string]string{"_index_template": `"template": {"settings": %s}`, "_template": `"settings": %s`} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{})
			r.CreateItems(1)
			r.Configure("indexes: {items: {table: items, mappings: {properties: {name: {type: text, analyzer: house}}}}}")
			r.Answers(2, "house", "check")
			template(r, api, fmt.Sprintf(form, `{"analysis": {"analyzer": {"house": {"tokenizer": "standard"}}}}`))
			r.Answers(0, "", "check")

			r.Configure(rig.ItemsIndex)
			r.EngineSays("true", "PUT", "/"+api+"/"+r.ID, fmt.Sprintf(`{"index_patterns": ["%s-*"], `+form+`}`, r.Alias("items"), `{"mapping.total_fields.limit": 1}`))
			r.Answers(2, `(?i)an index template makes the cluster refuse .*limit of total fields`, "check")
			r.Answers(2, `(?i)limit of total fields`, "run", "--once")
		})
	}
}
