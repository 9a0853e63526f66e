//go:build scale

package e2e

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// Not parallel, and with no proxies, since it reports rates.
func TestScaleRebuildReplayVerify(t *testing.T) {
	r := newRig(t, setup{kafka: true, direct: true, limit: time.Hour})
	catalogue := shop.Catalogue{Products: scaleRows(t), Seed: 4, Joined: true, Unlogged: true}
	// This writer changes products alone. The joined one renames shared rows, which
	// at this size is thousands of documents a transaction.
	flat := catalogue
	flat.Joined = false
	r.rebuildReplayVerify(catalogue, flat.Writer(r.db), 50)
}
