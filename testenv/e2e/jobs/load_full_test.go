//go:build full

package jobs

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// The small form of TestScaleLoadSurvivesKills. The limit on the scan's rate keeps
// so small a snapshot under way long enough to be killed.
func TestLoadSurvivesKills(t *testing.T) {
	rig.InModes(t, []string{"plain", "kafka", "gtid"}, func(r *rig.Rig) {
		loadWithKills(r, shop.Catalogue{Products: 5000, Seed: 2}, "scan: {page_size: 100, max_rows_per_second: 500}")
	})
}
