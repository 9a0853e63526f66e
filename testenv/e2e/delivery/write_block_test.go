package delivery

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestWriteBlockIsReportedAndWaitedOut(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		r.CreateItems(1000)
		r.Configure(rig.ItemsIndex + "stall_after: 1s\nelasticsearch: {request_timeout: 3s}")
		d := r.Start("run")
		r.Wait()

		settings := "/" + r.Alias("items") + "/_settings"
		r.EngineSays("true", "PUT", settings, `{"index.blocks.write": true}`)
		r.Exec("UPDATE items SET name = 'blocked'; DELETE FROM items WHERE id % 10 = 0")
		d.UntilLogged("cluster_block_exception", 1)
		untilStalledAt(r, "building and writing documents")
		r.Answers(1, "", "wait", "--timeout", "1s")
		r.EngineSays("true", "PUT", settings, `{"index.blocks.write": null}`)
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		untilStalledAt(r, "")

		// Only the request's timeout can end a request that is never answered.
		silent := r.TrapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "1", Times: 1})
		r.Exec("DELETE FROM items WHERE id = 1")
		r.Must(silent.Await(r.Ctx, 1))
		r.Wait()
		r.Equal("items", rig.ItemsOracle)
		r.NeverReconciled()
	})
}

// untilStalledAt waits for status to name that stage, or none.
func untilStalledAt(r *rig.Rig, stage string) {
	r.Helper()
	r.Until(func() error {
		var status struct{ Stalled string }
		r.Must(json.Unmarshal([]byte(r.Tidemark("status", "--json").Stdout), &status))
		if status.Stalled != stage {
			return fmt.Errorf("stalled at %q, want %q", status.Stalled, stage)
		}
		return nil
	})
}

// untilPublished waits until the topic holds an item of that name.
func untilPublished(r *rig.Rig, id, name string) {
	r.Helper()
	r.Until(func() error {
		for _, rec := range r.ReadTopic(r.Pipeline()) {
			if rec.Key == id && strings.Contains(rec.Value, strconv.Quote(name)) {
				return nil
			}
		}
		return fmt.Errorf("the topic has no item %s named %q", id, name)
	})
}
