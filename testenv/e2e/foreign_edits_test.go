package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// edit has another program update a document so many times, each of which adds one to its version.
func (r *rig) edit(id, routing string, times int) {
	r.Helper()
	action := fmt.Sprintf(`{"update": {"_id": %q, "routing": %q}}`, id, routing)
	if routing == "" {
		action = fmt.Sprintf(`{"update": {"_id": %q}}`, id)
	}
	update := action + "\n" + `{"doc": {"name": "edited"}, "detect_noop": false}` + "\n"
	r.engineSays(`"errors":false`, "POST", "/"+r.alias("items")+"/_bulk", strings.Repeat(update, times))
}

func TestRowOutlastsAnyNumberOfForeignEdits(t *testing.T) {
	inModes(t, []string{"plain", "kafka"}, func(r *rig) {
		r.createItems(2)
		r.configure(itemsIndex)
		r.start("run")
		r.wait()
		for _, times := range []int{16, 800} {
			r.exec(fmt.Sprintf("UPDATE items SET name = 'before %d' WHERE id = 1", times))
			r.wait()
			r.edit("1", "", times)
			r.exec("UPDATE items SET name = 'after' WHERE id = 1")
			r.wait()
			r.equal("items", itemsOracle)
		}
		r.edit("2", "", 800)
		r.exec("DELETE FROM items WHERE id = 2")
		r.wait()
		r.equal("items", itemsOracle)

		r.exec("UPDATE items SET name = 'last'")
		r.wait()
		r.edit("1", "", 800)
		r.tidemark("verify", "--repair")
		r.equal("items", itemsOracle)
	})
}

func TestRoutedRowOutlastsAnyNumberOfForeignEdits(t *testing.T) {
	inModes(t, []string{"kafka", "plain"}, func(r *rig) {
		const oracle = "SELECT id, JSON_OBJECT('name', name), shop FROM items"
		r.exec("CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(20), shop CHAR(1)); INSERT INTO items VALUES (1, 'old', 'a'), (2, 'old', 'a')")
		r.configure("indexes: {items: {table: items, columns: [name], routing: shop, settings: {number_of_shards: 3}}}")
		r.start("run")
		r.wait()
		// Eight edits give the old copy the very version of the put that is to replace it.
		for i, times := range []int{8, 800} {
			r.exec(fmt.Sprintf("UPDATE items SET name = 'before %d', shop = 'a' WHERE id = 1", i))
			r.wait()
			r.edit("1", "a", times)
			r.exec("UPDATE items SET name = 'after', shop = 'b' WHERE id = 1")
			r.wait()
			r.equal("items", oracle)
		}
		r.exec("UPDATE items SET name = 'last'")
		r.wait()
		r.edit("1", "b", 800)
		r.exec("DELETE FROM items WHERE id = 1")
		r.wait()
		r.equal("items", oracle)
	})
}
