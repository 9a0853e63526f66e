//go:build full

package jobs

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// The small form of TestScaleRebuildReplayVerify.
func TestRebuildReplayVerify(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Setup{Direct: true, Limit: 4 * time.Minute})
	catalogue := shop.Catalogue{Products: 1000, Seed: 4, Joined: true, Unlogged: true}
	rebuildReplayVerify(r, catalogue, catalogue.Writer(r.DB), 8)
}
