//go:build full

package e2e

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// The small form of TestScaleRebuildReplayVerify.
func TestRebuildReplayVerify(t *testing.T) {
	t.Parallel()
	r := newRig(t, setup{direct: true, limit: 4 * time.Minute})
	catalogue := shop.Catalogue{Products: 1000, Seed: 4, Joined: true, Unlogged: true}
	r.rebuildReplayVerify(catalogue, catalogue.Writer(r.db), 8)
}
