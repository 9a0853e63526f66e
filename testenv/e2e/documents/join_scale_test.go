//go:build scale

package documents

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

func TestScaleJoinedShopSeeds(t *testing.T) {
	for seed := uint64(2); seed <= 7; seed++ {
		mode := []string{"plain", "kafka", "gtid"}[seed%3]
		t.Run(fmt.Sprintf("%d_%s", seed, mode), func(t *testing.T) {
			s := rig.Mode(t, mode)
			s.Limit = 10 * time.Minute
			churnJoinedShop(rig.New(t, s), seed, 4)
		})
	}
}

// Not parallel, and with no proxies, since it reports a rate.
func TestScaleJoinedLoad(t *testing.T) {
	const limit = 192 << 20
	r := rig.New(t, rig.Setup{Kafka: true, Direct: true, Limit: 45 * time.Minute})
	catalogue := shop.Catalogue{Products: rig.ScaleRows(t), Seed: 1, Joined: true, Unlogged: true}
	r.Must(catalogue.Load(r.Ctx, r.DB))
	r.Configure("indexes: {products: " + shop.JoinedIndex + "}")
	began := time.Now()
	d := r.Start("run")
	r.Wait()
	loaded := time.Since(began)

	began = time.Now()
	r.Exec("UPDATE categories SET name = 'Renamed' WHERE id <= 12; DELETE FROM tags WHERE id = 1")
	r.Wait()
	refreshed := time.Since(began)
	peak, err := d.PeakRSS()
	r.Must(err)

	rows := r.Equal("products", shop.JoinedOracle)
	r.Logf("%d joined documents searchable in %s: %.0f a second; half of them refreshed in %s; peak RSS %.1f MiB",
		rows, loaded.Round(time.Millisecond), float64(rows)/loaded.Seconds(), refreshed.Round(time.Millisecond), float64(peak)/(1<<20))
	if peak >= limit {
		r.Failf("peak RSS was %d MiB, want under %d", peak>>20, limit>>20)
	}
}
