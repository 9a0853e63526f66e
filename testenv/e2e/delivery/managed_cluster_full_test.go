//go:build full

package delivery

import (
	"encoding/json"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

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
