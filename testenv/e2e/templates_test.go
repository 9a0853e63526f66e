package e2e

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// template stores a composable or a legacy template for the case's generations and state index.
func (r *rig) template(api, body string) {
	r.Helper()
	path := "/" + api + "/" + r.id
	r.engineSays("true", "PUT", path, fmt.Sprintf(`{"index_patterns": ["%s-*", "%s"], %s}`, r.alias("items"), r.pipeline(), body))
	r.atEnd(func(ctx context.Context) error {
		_, _, err := r.engine.Do(ctx, "DELETE", path, nil)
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
			r := newRig(t, setup{})
			r.template(api, fmt.Sprintf(form, r.id))
			r.createItems(4)
			r.configure(itemsIndex)
			r.start("run")
			r.wait()
			writeIndex := `(,"is_write_index":true)`
			if api == "_template" && !r.serverIs("elasticsearch") {
				writeIndex += "?" // OpenSearch does not store it in a legacy template
			}
			onlyOn := func(generation int) {
				r.Helper()
				r.engineSays(fmt.Sprintf(`^\{"%s-%06d":\{"aliases":\{"%s_all":\{"filter":\{"range":\{"id":\{"lte":3\}\}\},"search_routing":"7"%s\}\}\}\}$`,
					r.alias("items"), generation, r.id, writeIndex), "GET", "/_alias/"+r.id+"_all", "")
				r.engineSays(`"count":3\b`, "GET", "/"+r.id+"_all/_count", "")
				r.engineSays(`"durability":"request"`, "GET", "/"+r.alias("items")+"/_settings", "")
				r.engineSays(`"gc_deletes":"300s"`, "GET", "/"+r.alias("items")+"/_settings", "")
				r.equal("items", itemsOracle)
			}
			onlyOn(1)

			filling := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold})
			rebuild := r.launch("rebuild", r.alias("items"))
			r.must(filling.Await(r.ctx, 1))
			onlyOn(1)
			filling.Release()
			rebuild.endsWith(0, "")
			onlyOn(2)
			r.tidemark("rollback", r.alias("items"))
			onlyOn(1)
		})
	}
}

func TestWhatATemplateLeftIsCorrected(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(3)
		r.configure(itemsIndex)
		r.tidemark("run", "--once")
		r.tidemark("rebuild", r.alias("items"))
		generations := "/" + r.alias("items") + "-*"
		r.engineSays("true", "PUT", generations+","+r.pipeline()+"/_alias/"+r.id+"_all", "")
		r.engineSays("true", "PUT", generations+"/_settings", `{"translog.durability": "async"}`)
		r.engineSays("deleted", "DELETE", "/"+r.alias("items")+"/_doc/2", "") // as a crash would
		r.answers(0, `(?s)finds each row more than once.*durability: async`, "check")

		r.tidemark("run", "--once")
		r.engineSays(`"count":3\b`, "GET", "/"+r.id+"_all/_count", "")
		r.engineSays(`^\{"[^"]*-000002":\{"aliases":\{"[^"]*":\{\}\}\}\}$`, "GET", "/_alias/"+r.id+"_all", "")
		r.engineSays(`"request".*"request"`, "GET", generations+"/_settings/index.translog.durability", "")
		r.equal("items", itemsOracle)
	})
}

func TestOwnAsyncDurabilityIsKeptWithAWarning(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(1)
		r.configure("indexes: {items: {table: items, settings: {translog: {durability: async}}}}")
		r.answers(0, "loses acknowledged documents", "check")
		r.answers(0, "loses acknowledged documents", "run", "--once")
		r.engineSays(`"durability":"async"`, "GET", "/"+r.alias("items")+"/_settings", "")
	})
}

// Engines differ in what a request may override, and check must know as much as run.
func TestTemplatesThatCannotBeOverriddenAreRefused(t *testing.T) {
	t.Parallel()
	const trimmed = `"mappings": {"_source": {"includes": ["id"]}}`
	for name, c := range map[string]struct {
		api, body, effect string
		// overriddenOn matches the answer to GET / of the engines that let it be overridden.
		overriddenOn string
	}{
		"data stream":    {"_index_template", `"data_stream": {}`, "-000001 a data stream", ""},
		"routing":        {"_index_template", `"template": {"mappings": {"_routing": {"required": true}}}`, "-000001 require a routing", `"opensearch"`},
		"trimmed":        {"_index_template", `"template": {` + trimmed + `}`, "-000001, which Tidemark reads back", `"opensearch"`},
		"legacy trimmed": {"_template", trimmed, "-000001, which Tidemark reads back", `"opensearch",\s*"number" : "[3-9]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, setup{})
			r.createItems(1)
			r.configure(itemsIndex)
			r.template(c.api, c.body)
			_, engine, err := r.engine.Do(r.ctx, "GET", "/", nil)
			r.must(err)
			if c.overriddenOn != "" && regexp.MustCompile(c.overriddenOn).Match(engine) {
				r.answers(0, "", "check")
				r.tidemark("run", "--once")
				r.equal("items", itemsOracle)
				return
			}
			r.answers(2, r.alias("items")+c.effect, "check")
			r.answers(2, "(?s)tidemark: .*name: .*"+strings.TrimPrefix(c.effect, "-000001")+".*choose another name", "run", "--once")
		})
	}
}

// An engine that rebuilds _source reformats times and drops nulls.
func TestSourceIsStoredAsItWasWritten(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		settings := []string{`"index.derived_source.enabled": true`}
		if r.serverIs("elasticsearch") {
			settings = []string{`"index.mapping.source.mode": "synthetic"`, `"index.mode": "logsdb"`}
		}
		r.exec("CREATE TABLE items (id INT PRIMARY KEY, note INT, seen DATETIME); INSERT INTO items VALUES (1, NULL, '2024-01-02 03:04:05')")
		for _, setting := range settings {
			r.configure("indexes: {items: {table: items, settings: {" + setting + "}}}")
			r.answers(2, "does not store _source", "check")
			r.answers(2, "does not store _source.*remove that setting", "run", "--once")
		}
		r.configure("indexes: {items: {table: items}}")
		for i, setting := range settings {
			r.template("_index_template", `"template": {"settings": {`+setting+`}}`)
			r.answers(0, "", "check")
			if i == 0 {
				r.tidemark("run", "--once")
			} else {
				r.tidemark("rebuild", r.alias("items"))
			}
			r.tidemark("verify")
			r.engineSays(`\{"id":1,"note":null,"seen":"2024-01-02T03:04:05Z"\}`, "GET", "/"+r.alias("items")+"/_doc/1", "")
		}
	})
}

func TestAnOutrankedDataStreamTemplateIsNoObstacle(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(1)
		r.configure(itemsIndex)
		r.template("_index_template", `"priority": 2`)
		weaker := "/_index_template/" + r.id + "_weaker"
		r.engineSays("true", "PUT", weaker, fmt.Sprintf(`{"index_patterns": ["%s*"], "priority": 1, "data_stream": {}}`, r.alias("items")))
		r.answers(0, "", "check")
		r.tidemark("run", "--once")
		r.equal("items", itemsOracle)
		r.engineSays("true", "DELETE", weaker, "")
	})
}

func TestCheckJudgesTheIndexThatTemplatesWouldMake(t *testing.T) {
	t.Parallel()
	for api, form := range map[string]string{"_index_template": `"template": {"settings": %s}`, "_template": `"settings": %s`} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, setup{})
			r.createItems(1)
			r.configure("indexes: {items: {table: items, mappings: {properties: {name: {type: text, analyzer: house}}}}}")
			r.answers(2, "house", "check")
			r.template(api, fmt.Sprintf(form, `{"analysis": {"analyzer": {"house": {"tokenizer": "standard"}}}}`))
			r.answers(0, "", "check")

			r.configure(itemsIndex)
			r.engineSays("true", "PUT", "/"+api+"/"+r.id, fmt.Sprintf(`{"index_patterns": ["%s-*"], `+form+`}`, r.alias("items"), `{"mapping.total_fields.limit": 1}`))
			r.answers(2, `(?i)an index template makes the cluster refuse .*limit of total fields`, "check")
			r.answers(2, `(?i)limit of total fields`, "run", "--once")
		})
	}
}
