//go:build full

package e2e

import (
	"testing"
)

func TestJoinedShopSurvivesRestarts(t *testing.T) {
	t.Parallel()
	newRig(t, setup{}).churnJoinedShop(1, 2)
}
