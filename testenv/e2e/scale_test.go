//go:build scale

package e2e

import (
	"cmp"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/internal/shop"
)

// scaleRows is the size of the scale tests, unless TIDEMARK_TEST_ROWS gives another.
func scaleRows(t *testing.T) int {
	t.Helper()
	rows, err := strconv.Atoi(cmp.Or(os.Getenv("TIDEMARK_TEST_ROWS"), "1000000"))
	if err != nil || rows <= 0 {
		t.Fatalf("TIDEMARK_TEST_ROWS must be a number above 0, not %q", os.Getenv("TIDEMARK_TEST_ROWS"))
	}
	return rows
}

// Not parallel, and with no proxies, since it reports a rate.
func TestScaleLoadSurvivesKills(t *testing.T) {
	r := newRig(t, setup{kafka: true, direct: true, limit: 30 * time.Minute})
	r.loadWithKills(shop.Catalogue{Products: scaleRows(t), Seed: 1, Unlogged: true}, "")
}
