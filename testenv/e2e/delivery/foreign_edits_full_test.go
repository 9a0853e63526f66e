//go:build full

package delivery

import (
	"fmt"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestRoutedRowOutlastsAnyNumberOfForeignEdits(t *testing.T) {
	rig.InModes(t, []string{"kafka", "plain"}, func(r *rig.Rig) {
		const oracle = "SELECT id, JSON_OBJECT('name', name), shop FROM items"
		r.Exec("CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(20), shop CHAR(1)); INSERT INTO items VALUES (1, 'old', 'a'), (2, 'old', 'a')")
		r.Configure("indexes: {items: {table: items, columns: [name], routing: shop, settings: {number_of_shards: 3}}}")
		r.Start("run")
		r.Wait()
		// Eight edits give the old copy the very version of the put that is to replace it.
		for i, times := range []int{8, 800} {
			r.Exec(fmt.Sprintf("UPDATE items SET name = 'before %d', shop = 'a' WHERE id = 1", i))
			r.Wait()
			edit(r, "1", "a", times)
			r.Exec("UPDATE items SET name = 'after', shop = 'b' WHERE id = 1")
			r.Wait()
			r.Equal("items", oracle)
		}
		r.Exec("UPDATE items SET name = 'last'")
		r.Wait()
		edit(r, "1", "b", 800)
		r.Exec("DELETE FROM items WHERE id = 1")
		r.Wait()
		r.Equal("items", oracle)
	})
}
