//go:build scale

package jobs

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// Not parallel, and with no proxies, since it reports a rate.
func TestScaleLoadSurvivesKills(t *testing.T) {
	r := rig.New(t, rig.Setup{Kafka: true, Direct: true, Limit: 30 * time.Minute})
	loadWithKills(r, shop.Catalogue{Products: rig.ScaleRows(t), Seed: 1, Unlogged: true}, "")
}
