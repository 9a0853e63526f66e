package delivery

import (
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
