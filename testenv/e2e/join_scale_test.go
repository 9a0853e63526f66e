//go:build scale

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/shop"
)

func TestScaleJoinedShopSeeds(t *testing.T) {
	for seed := uint64(2); seed <= 7; seed++ {
		mode := []string{"plain", "kafka", "gtid"}[seed%3]
		t.Run(fmt.Sprintf("%d_%s", seed, mode), func(t *testing.T) {
			s := modes[mode]
			s.limit = 10 * time.Minute
			newRig(t, s).churnJoinedShop(seed, 4)
		})
	}
}

// Not parallel, and with no proxies, since it reports a rate.
func TestScaleJoinedLoad(t *testing.T) {
	const limit = 192 << 20
	r := newRig(t, setup{kafka: true, direct: true, limit: 45 * time.Minute})
	catalogue := shop.Catalogue{Products: scaleRows(t), Seed: 1, Joined: true, Unlogged: true}
	r.must(catalogue.Load(r.ctx, r.db))
	r.configure("indexes: {products: " + shop.JoinedIndex + "}")
	began := time.Now()
	d := r.start("run")
	r.wait()
	loaded := time.Since(began)

	began = time.Now()
	r.exec("UPDATE categories SET name = 'Renamed' WHERE id <= 12; DELETE FROM tags WHERE id = 1")
	r.wait()
	refreshed := time.Since(began)
	peak, err := d.PeakRSS()
	r.must(err)

	rows := r.equal("products", shop.JoinedOracle)
	r.Logf("%d joined documents searchable in %s: %.0f a second; half of them refreshed in %s; peak RSS %.1f MiB",
		rows, loaded.Round(time.Millisecond), float64(rows)/loaded.Seconds(), refreshed.Round(time.Millisecond), float64(peak)/(1<<20))
	if peak >= limit {
		r.failf("peak RSS was %d MiB, want under %d", peak>>20, limit>>20)
	}
}
