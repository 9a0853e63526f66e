//go:build full

package documents

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestJoinedShopSurvivesRestarts(t *testing.T) {
	t.Parallel()
	churnJoinedShop(rig.New(t, rig.Setup{}), 1, 2)
}
