//go:build full

package limits

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv"
	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestIndexAtEachLimit(t *testing.T) {
	r := rig.New(t, rig.Setup{Direct: true})
	r.CreateItems(2)
	r.Configuref("indexes: {computed: %s, selected: %s, includes: %s, sources: %s, aliases: %s}",
		withComputed(2000), withSelected(2000), withIncludes(256), withSources(256), withAliases(r, 256))
	r.Tidemark("check")
	r.Tidemark("run", "--once")
	r.Exec("INSERT INTO items (id, name) VALUES (7, 'new')")
	r.Tidemark("run", "--once")
	r.EngineSays(`"c1999":2006`, "GET", "/"+r.Alias("computed")+"/_doc/7", "")
	r.EngineSays(`"c1998":2005`, "GET", "/"+r.Alias("selected")+"/_doc/7", "")
	r.EngineSays(`"i255":\{"id":7\}`, "GET", "/"+r.Alias("includes")+"/_doc/7", "")
	r.EngineSays(`"count":768,`, "GET", "/"+r.Alias("sources")+"/_count", "")
	r.EngineSays(`"count":3,`, "GET", "/"+r.Alias("a255")+"/_count", "")
	r.Tidemark("verify")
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
	r := rig.New(t, rig.Setup{OwnEngine: engine, Direct: true, Limit: 15 * time.Minute})
	r.CreateItems(1)
	r.Configure("indexes: {" + numbered(indexes, "i#: {table: items, settings: {number_of_replicas: 0}}") + "}")
	r.Tidemark("check")
	r.Tidemark("run", "--once")
	r.Exec("INSERT INTO items (id, name) VALUES (7, 'new')")
	r.Tidemark("run", "--once")
	r.EngineSays(fmt.Sprintf(`"count":%d,`, 2*indexes), "GET", "/"+r.Alias("i*")+"/_count", "")
}
