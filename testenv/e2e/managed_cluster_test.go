package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// behind puts a stand-in for a managed cluster before the engine, from the next configure on.
func (r *rig) behind(standIn func(engine *url.URL) *httptest.Server) {
	r.Helper()
	engine, err := url.Parse(r.searchProxy.URL())
	r.must(err)
	server := standIn(engine)
	r.Cleanup(server.Close)
	r.searchURL = server.URL
}

func (r *rig) behindServerless(forbidden ...string) {
	r.Helper()
	r.behind(func(engine *url.URL) *httptest.Server { return searchproxy.Serverless(engine, forbidden...) })
}

func TestManagedServerlessKeepsThePromises(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		// Serverless chooses the number of shards, and does not tell.
		r.template("_index_template", `"template": {"settings": {"number_of_shards": 3}}`)
		r.behindServerless()
		r.createItems(12)
		r.configure(itemsIndex + "scan: {page_size: 2}")
		r.answers(0, "gc_deletes cannot be set", "check")
		d := r.start("run")
		r.exec("UPDATE items SET name = 'new' WHERE id = 1; DELETE FROM items WHERE id = 2")
		r.wait()
		r.equal("items", itemsOracle)

		r.tidemark("rebuild", r.alias("items"))
		r.engineSays(`^\{\}$`, "GET", "/"+r.alias("items")+"/_settings/index.refresh_interval", "")

		// Only a listing finds documents that have no row. The shards share their sequence numbers.
		r.exec("SET sql_log_bin = 0; DELETE FROM items WHERE id > 3; SET sql_log_bin = 1")
		r.answers(3, "", "verify")
		r.tidemark("verify", "--repair")
		r.equal("items", itemsOracle)

		// Only its UUID tells this index from the one that was filled.
		live := "/" + r.alias("items") + "-000002"
		_, mappings, err := r.engine.Do(r.ctx, "GET", live+"/_mapping", nil)
		r.must(err)
		var copied map[string]json.RawMessage
		r.must(json.Unmarshal(mappings, &copied))
		d.stop()
		r.engineSays("true", "DELETE", live, "")
		r.engineSays("true", "PUT", live, string(copied[live[1:]]))
		r.engineSays("true", "PUT", live+"/_alias/"+r.alias("items"), "")
		r.tidemark("run", "--once")
		r.equal("items", itemsOracle)
	})
}

func TestManagedServerlessNamesThePromiseThatCannotBeKept(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(1)
		refused := func(config, reason string) {
			r.Helper()
			r.configure(config)
			r.answers(2, reason, "check")
			r.answers(2, reason, "run", "--once")
		}
		r.behindServerless("/_cat/")
		refused(itemsIndex, "(?s)every change reaches the index cannot be kept.*privilege monitor")
		r.behindServerless()
		refused("indexes: {items: {table: items, routing: name}}", "(?s)a deleted document stays deleted cannot be kept.*remove routing")
		refused("indexes: {items: {table: items, settings: {gc_deletes: 1h}}}", `Settings \[index.gc_deletes\] are not available`)
	})
}

func TestManagedThreeZones(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.behind(searchproxy.ThreeZones)
		r.createItems(3)
		const replicas = "indexes: {items: {table: items, exclude: [updated_at], settings: {number_of_replicas: %d}}}"
		r.configure(fmt.Sprintf(replicas, 1))
		r.answers(2, "set number_of_replicas to one less than a multiple of 3", "run", "--once")
		r.engineSays(`"auto_expand_replicas":"0-2"`, "GET", "/"+r.pipeline()+"/_settings", "")

		r.configure(fmt.Sprintf(replicas, 2))
		r.tidemark("run", "--once")
		r.tidemark("rebuild", r.alias("items"))
		r.engineSays(`^\{"[^"]*":\{"settings":\{"index":\{"number_of_replicas":"2"\}\}\}\}$`,
			"GET", "/"+r.alias("items")+"/_settings/index.number_of_replicas,index.refresh_interval", "")
		r.equal("items", itemsOracle)
	})
}
