//go:build full

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
)

func TestIndexAtEachLimit(t *testing.T) {
	r := newRig(t, setup{direct: true})
	r.createItems(2)
	r.configuref("indexes: {computed: %s, selected: %s, includes: %s, sources: %s, aliases: %s}",
		withComputed(2000), withSelected(2000), withIncludes(256), withSources(256), r.withAliases(256))
	r.tidemark("check")
	r.tidemark("run", "--once")
	r.exec("INSERT INTO items (id, name) VALUES (7, 'new')")
	r.tidemark("run", "--once")
	r.engineSays(`"c1999":2006`, "GET", "/"+r.alias("computed")+"/_doc/7", "")
	r.engineSays(`"c1998":2005`, "GET", "/"+r.alias("selected")+"/_doc/7", "")
	r.engineSays(`"i255":\{"id":7\}`, "GET", "/"+r.alias("includes")+"/_doc/7", "")
	r.engineSays(`"count":768,`, "GET", "/"+r.alias("sources")+"/_count", "")
	r.engineSays(`"count":3,`, "GET", "/"+r.alias("a255")+"/_count", "")
	r.tidemark("verify")
}

// It has an engine of its own, because its shards would be half of all that the shared one allows.
func TestAsManyIndexesAsAllowed(t *testing.T) {
	const indexes = 500
	engine, err := testenv.StartSearch(t.Context(), testenv.SearchOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := engine.Close(); err != nil {
			t.Error(err)
		}
	})
	r := newRig(t, setup{ownEngine: engine, direct: true, limit: 15 * time.Minute})
	r.createItems(1)
	r.configure("indexes: {" + numbered(indexes, "i#: {table: items, settings: {number_of_replicas: 0}}") + "}")
	r.tidemark("check")
	r.tidemark("run", "--once")
	r.exec("INSERT INTO items (id, name) VALUES (7, 'new')")
	r.tidemark("run", "--once")
	r.engineSays(fmt.Sprintf(`"count":%d,`, 2*indexes), "GET", "/"+r.alias("i*")+"/_count", "")
}
