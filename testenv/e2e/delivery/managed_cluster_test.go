package delivery

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// behind puts a stand-in for a managed cluster before the engine, from the next configure on.
func behind(r *rig.Rig, standIn func(engine *url.URL) *httptest.Server) {
	r.Helper()
	engine, err := url.Parse(r.SearchProxy.URL())
	r.Must(err)
	server := standIn(engine)
	r.Cleanup(server.Close)
	r.SearchURL = server.URL
}

func behindServerless(r *rig.Rig, forbidden ...string) {
	r.Helper()
	behind(r, func(engine *url.URL) *httptest.Server { return searchproxy.Serverless(engine, forbidden...) })
}

func TestManagedServerlessKeepsThePromises(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		// Serverless chooses the number of shards, and does not tell.
		template(r, "_index_template", `"template": {"settings": {"number_of_shards": 3}}`)
		behindServerless(r)
		r.CreateItems(12)
		r.Configure(rig.ItemsIndex + "scan: {page_size: 2}")
		r.Answers(0, "gc_deletes cannot be set", "check")
		d := r.Start("run")
		r.Exec("UPDATE items SET name = 'new' WHERE id = 1; DELETE FROM items WHERE id = 2")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)

		r.Tidemark("rebuild", r.Alias("items"))
		r.EngineSays(`^\{\}$`, "GET", "/"+r.Alias("items")+"/_settings/index.refresh_interval", "")

		// Only a listing finds documents that have no row. The shards share their sequence numbers.
		r.Exec("SET sql_log_bin = 0; DELETE FROM items WHERE id > 3; SET sql_log_bin = 1")
		r.Answers(3, "", "verify")
		r.Tidemark("verify", "--repair")
		r.Equal("items", rig.ItemsOracle)

		// Only its UUID tells this index from the one that was filled.
		live := "/" + r.Alias("items") + "-000002"
		_, mappings, err := r.Engine.Do(r.Ctx, "GET", live+"/_mapping", nil)
		r.Must(err)
		var copied map[string]json.RawMessage
		r.Must(json.Unmarshal(mappings, &copied))
		d.MustStop()
		r.EngineSays("true", "DELETE", live, "")
		r.EngineSays("true", "PUT", live, string(copied[live[1:]]))
		r.EngineSays("true", "PUT", live+"/_alias/"+r.Alias("items"), "")
		r.Tidemark("run", "--once")
		r.Equal("items", rig.ItemsOracle)
	})
}

func TestManagedServerlessNamesThePromiseThatCannotBeKept(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(1)
		refused := func(config, reason string) {
			r.Helper()
			r.Configure(config)
			r.Answers(2, reason, "check")
			r.Answers(2, reason, "run", "--once")
		}
		behindServerless(r, "/_cat/")
		refused(rig.ItemsIndex, "(?s)every change reaches the index cannot be kept.*privilege monitor")
		behindServerless(r)
		refused("indexes: {items: {table: items, routing: name}}", "(?s)a deleted document stays deleted cannot be kept.*remove routing")
		refused("indexes: {items: {table: items, settings: {gc_deletes: 1h}}}", `Settings \[index.gc_deletes\] are not available`)
	})
}

// Serverless refuses a mapping that leaves a field out of _source.
func TestManagedServerlessKeepsHiddenKeysInTheSource(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		behindServerless(r)
		r.Exec(`CREATE TABLE book (id INT PRIMARY KEY); CREATE TABLE note (id INT PRIMARY KEY, book_id INT, FOREIGN KEY (book_id) REFERENCES book (id) ON DELETE CASCADE);
			INSERT INTO book VALUES (1), (2); INSERT INTO note VALUES (1, 1), (2, 2), (3, NULL)`)
		r.Configure("indexes: {notes: {table: note, columns: [id]}}")
		r.Start("run")
		r.Wait()
		if !r.ServerIs("mysql9.6") { // it needs no hidden keys
			r.EngineSays(`"_tidemark"`, "GET", "/"+r.Alias("notes")+"/_source/1", "")
		}
		r.Tidemark("verify")
		r.Exec("DELETE FROM book")
		r.Wait()
		r.Equal("notes", "SELECT id, JSON_OBJECT('id', id) FROM note")
	})
}

func TestManagedThreeZones(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		behind(r, searchproxy.ThreeZones)
		r.CreateItems(3)
		const replicas = "indexes: {items: {table: items, exclude: [updated_at], settings: {number_of_replicas: %d}}}"
		r.Configure(fmt.Sprintf(replicas, 1))
		r.Answers(2, "set number_of_replicas to one less than a multiple of 3", "run", "--once")
		r.EngineSays(`"auto_expand_replicas":"0-2"`, "GET", "/"+r.Pipeline()+"/_settings", "")

		r.Configure(fmt.Sprintf(replicas, 2))
		r.Tidemark("run", "--once")
		r.Tidemark("rebuild", r.Alias("items"))
		r.EngineSays(`^\{"[^"]*":\{"settings":\{"index":\{"number_of_replicas":"2"\}\}\}\}$`,
			"GET", "/"+r.Alias("items")+"/_settings/index.number_of_replicas,index.refresh_interval", "")
		r.Equal("items", rig.ItemsOracle)
	})
}
