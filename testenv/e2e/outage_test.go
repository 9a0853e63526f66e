package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/searchproxy"
)

func TestWriteBlockIsReportedAndWaitedOut(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		r.createItems(1000)
		r.configure(itemsIndex + "stall_after: 1s\nelasticsearch: {request_timeout: 3s}")
		d := r.start("run")
		r.wait()

		settings := "/" + r.alias("items") + "/_settings"
		r.engineSays("true", "PUT", settings, `{"index.blocks.write": true}`)
		r.exec("UPDATE items SET name = 'blocked'; DELETE FROM items WHERE id % 10 = 0")
		d.untilLogged("cluster_block_exception", 1)
		r.untilStalledAt("building and writing documents")
		r.answers(1, "", "wait", "--timeout", "1s")
		r.engineSays("true", "PUT", settings, `{"index.blocks.write": null}`)
		r.wait()
		r.equal("items", itemsOracle)
		r.untilStalledAt("")

		// Only the request's timeout can end a request that is never answered.
		silent := r.trapBulk(searchproxy.Rule{Action: searchproxy.Hold, ID: "1", Times: 1})
		r.exec("DELETE FROM items WHERE id = 1")
		r.must(silent.Await(r.ctx, 1))
		r.wait()
		r.equal("items", itemsOracle)
		r.neverReconciled()
	})
}

// untilLogged waits until the process has logged text so many times in all.
func (d *daemon) untilLogged(text string, times int) {
	d.r.Helper()
	d.r.until(func() error {
		if n := strings.Count(d.Log(), text); n < times {
			return fmt.Errorf("%s has logged %q %d times, want %d", d, text, n, times)
		}
		return nil
	})
}

// untilStalledAt waits for status to name that stage, or none.
func (r *rig) untilStalledAt(stage string) {
	r.Helper()
	r.until(func() error {
		var status struct{ Stalled string }
		r.must(json.Unmarshal([]byte(r.tidemark("status", "--json").Stdout), &status))
		if status.Stalled != stage {
			return fmt.Errorf("stalled at %q, want %q", status.Stalled, stage)
		}
		return nil
	})
}

// neverReconciled shows that no full pass has hidden a loss.
func (r *rig) neverReconciled() {
	r.Helper()
	if jobs := r.status().Jobs; len(jobs) != 1 {
		r.failf("want the snapshot to be the only job: %+v", jobs)
	}
}

// untilPublished waits until the topic holds an item of that name.
func (r *rig) untilPublished(id, name string) {
	r.Helper()
	r.until(func() error {
		for _, rec := range r.readTopic(r.pipeline()) {
			if rec.key == id && strings.Contains(rec.value, strconv.Quote(name)) {
				return nil
			}
		}
		return fmt.Errorf("the topic has no item %s named %q", id, name)
	})
}

// logs NAME TEXT
func (s *script) awaitLog(st step) {
	lookUp(s, "process", s.processes, st.args[0]).untilLogged(st.args[1], 1)
}
