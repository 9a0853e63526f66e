//go:build browser

package commands

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

func TestPageGivesTrueNumbers(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{})
	createItemsPastTheirCachedCount(r, 9000)
	r.Configure(rig.AnyPort + rig.ItemsIndex + "scan: {max_rows_per_second: 400}")
	d := r.Start("run")
	b := browse(r, d.Site())
	b.sees("running", `^snapshot of \S+_items [1-9][\d,]+ of ~\d+,\d{3} rows, \d+ a second, about \d+ s left$`)
	b.sees("verdict", "^In sync$")
	b.photograph("steady-load")
	_, history, err := search.Client{URL: d.Site()}.Do(r.Ctx, "GET", "/v1/history", nil)
	r.Must(err)
	var sampled struct {
		Samples []struct {
			Rate float64 `json:"events_per_second"`
		}
	}
	r.Must(json.Unmarshal(history, &sampled))
	var risen bool
	for _, sample := range sampled.Samples {
		if risen && sample.Rate == 0 {
			r.Errorf("the rate fell to zero during the load: %v", sampled.Samples)
		}
		risen = risen || sample.Rate > 0
	}
	if !risen {
		r.Errorf("the load has no rate: %v", sampled.Samples)
	}

	for peak, want := range map[time.Duration]string{
		0: "0 s,0.5 s,1 s", 95 * time.Second: "0 s,50 s,100 s", 150 * time.Second: "0 min,1.5 min,3 min", 5 * time.Hour: "0 h,2.5 h,5 h",
	} {
		b.holds(fmt.Sprintf(`showChart("lag", [{time: overview.time, lag: %v}], "lag", 1, duration, timeUnit),
			[...document.querySelectorAll("#lag-chart text")].slice(0, 3).map((label) => label.textContent).join() === %q`, peak.Seconds(), want))
	}

	// With an orphan in every stretch of the index, the search for them is as long as the comparison.
	d.MustStop()
	r.Configure(rig.AnyPort + rig.ItemsIndex + "scan: {max_rows_per_second: 1000, page_size: 250}")
	b = browse(r, r.Start("run").Site())
	r.Exec("SET sql_log_bin = 0; DELETE FROM items WHERE id % 100 = 0; SET sql_log_bin = 1")
	reconcile := r.Launch("wait", "--reconcile")
	b.sees("running", `^reconcile of \S+_items [1-9][\d,]+ of ~[\d,]+ rows, .* s left, then a search for orphans$`)
	b.sees("running", `8,910 rows compared; looking for orphans in [1-9][\d,]+ of ~[89],\d{3} documents, .* about \d+ s left$`)
	b.photograph("orphans")
	reconcile.EndsWith(0, "")

	rebuild := r.Launch("rebuild", r.Alias("items"))
	b.do(chromedp.EmulateViewport(375, 667))
	b.sees("running", `^rebuild of \S+_items [1-9][\d,]+ of ~`)
	b.holds(`document.querySelector("#running progress").getBoundingClientRect().bottom < innerHeight`)
	b.fitsAPhone("rebuild-phone")
	b.do(emulation.ClearDeviceMetricsOverride())
	r.Must(rebuild.Kill())
}
