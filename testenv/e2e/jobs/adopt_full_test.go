//go:build full

package jobs

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

// During the load, the other tool drops what had the name and fills a new index under it.
func TestAdoptionKeepsAnIndexThatTakesTheNameLater(t *testing.T) {
	t.Parallel()
	for name, theirs := range map[string]string{"index": "items", "alias": "theirs"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Setup{})
			items := r.Alias("items")
			r.CreateItems(3)
			r.Configure(rig.ItemsIndex)
			r.FillAsAnotherTool(theirs)
			args := []string{"rebuild", items, "--adopt"}
			if name == "alias" {
				r.EngineSays("acknowledged", "PUT", "/"+r.Alias(theirs)+"/_alias/"+items, "")
			} else {
				args = append(args, "--yes")
			}
			held := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold})
			adoption := r.Launch(args...)
			r.Must(held.Await(r.Ctx, 1))
			r.EngineSays("acknowledged", "DELETE", "/"+r.Alias(theirs), "")
			r.FillAsAnotherTool("items")
			held.Release()
			adoption.EndsWith(1, "was not deleted.*--adopt")
			r.EngineSays(`"found":true`, "GET", "/"+items+"/_doc/old", "")

			r.Tidemark("rebuild", items, "--adopt", "--yes")
			r.Equal("items", rig.ItemsOracle)
		})
	}
}
