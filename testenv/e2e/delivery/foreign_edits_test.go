package delivery

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// edit has another program update a document so many times, each of which adds one to its version.
func edit(r *rig.Rig, id, routing string, times int) {
	r.Helper()
	action := fmt.Sprintf(`{"update": {"_id": %q, "routing": %q}}`, id, routing)
	if routing == "" {
		action = fmt.Sprintf(`{"update": {"_id": %q}}`, id)
	}
	update := action + "\n" + `{"doc": {"name": "edited"}, "detect_noop": false}` + "\n"
	r.EngineSays(`"errors":false`, "POST", "/"+r.Alias("items")+"/_bulk", strings.Repeat(update, times))
}

func TestRowOutlastsAnyNumberOfForeignEdits(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka"}, func(r *rig.Rig) {
		r.CreateItems(2)
		r.Configure(rig.ItemsIndex)
		r.Start("run")
		r.Wait()
		for _, times := range []int{16, 800} {
			r.Exec(fmt.Sprintf("UPDATE items SET name = 'before %d' WHERE id = 1", times))
			r.Wait()
			edit(r, "1", "", times)
			r.Exec("UPDATE items SET name = 'after' WHERE id = 1")
			r.Wait()
			r.Equal("items", rig.ItemsOracle)
		}
		edit(r, "2", "", 800)
		r.Exec("DELETE FROM items WHERE id = 2")
		r.Wait()
		r.Equal("items", rig.ItemsOracle)

		r.Exec("UPDATE items SET name = 'last'")
		r.Wait()
		edit(r, "1", "", 800)
		r.Tidemark("verify", "--repair")
		r.Equal("items", rig.ItemsOracle)
	})
}
