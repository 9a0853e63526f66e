//go:build scale

package jobs

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// Not parallel, and with no proxies, since it reports rates.
func TestScaleRebuildReplayVerify(t *testing.T) {
	r := rig.New(t, rig.Setup{Kafka: true, Direct: true, Limit: time.Hour})
	catalogue := shop.Catalogue{Products: rig.ScaleRows(t), Seed: 4, Joined: true, Unlogged: true}
	// This writer changes products alone. The joined one renames shared rows, which
	// at this size is thousands of documents a transaction.
	flat := catalogue
	flat.Joined = false
	rebuildReplayVerify(r, catalogue, flat.Writer(r.DB), 50)
}
