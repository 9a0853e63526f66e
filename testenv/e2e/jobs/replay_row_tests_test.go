package jobs

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestAReplayPassesOverRowsThatHaveNoDocument(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	r.Exec("CREATE TABLE items (id INT PRIMARY KEY, tenant INT, n INT); INSERT INTO items VALUES (1, 1, 0), (2, 0, 0)")
	r.Configure("indexes: {items: {table: items, where: tenant = 1}}")
	r.Start("run")
	r.Wait()
	from := time.Now().UTC().Format(time.RFC3339)
	r.Exec("UPDATE items SET n = 1")
	r.Wait()
	before := len(r.Writes("items")["1"])
	r.Tidemark("replay", r.Alias("items"), "--from", from)
	if writes := r.Writes("items"); len(writes["1"]) == before || len(writes["2"]) > 0 {
		t.Errorf("document 1 had %d writes before the replay, and now they are %+v", before, writes)
	}
}
