//go:build full

package commands

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/mysqlproxy"
)

func TestInterruptedApplyGoesOn(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		const plain = "indexes: {items: {table: items, exclude: [updated_at]}}"
		const filtered = "indexes: {items: {table: items, exclude: [updated_at], where: id > 1}}"
		interrupt := func(config string) {
			r.Configure(config)
			scan := r.TrapQuery(mysqlproxy.Rule{Action: "hold", Match: rig.ScanQuery})
			applying := r.Launch("apply")
			r.Must(scan.Await(r.Ctx, 1))
			applying.Terminate()
			applying.EndsWith(1, "interrupted.*`tidemark apply` goes on")
			scan.Release()
		}
		r.CreateItems(20)
		interrupt(plain)
		r.Answers(3, "finish.*\n.*a snapshot, has not ended", "plan")
		r.Tidemark("apply")
		r.Equal("items", rig.ItemsOracle)

		// Left open, this rebuild would put a definition live that the file no longer has.
		interrupt(filtered)
		r.Configure(plain)
		r.Answers(0, "is to be cancelled", "apply")
		r.Answers(0, `rebuild +\S+-000002 +cancelled`, "jobs", "list")

		interrupt(filtered)
		r.Configure("indexes: {items: {table: items, exclude: [updated_at], where: id > 1, settings: {refresh_interval: 7s}}}")
		r.Tidemark("apply")
		r.Equal("items", rig.ItemsOracle+" WHERE id > 1")
		_, settings, err := r.Engine.Do(r.Ctx, http.MethodGet, "/"+r.Alias("items")+"/_settings", nil)
		if err != nil || !strings.Contains(string(settings), "-000003") || !strings.Contains(string(settings), `"7s"`) {
			r.Failf("want the third generation, with the new interval: %v, %s", err, settings)
		}
	})
}
