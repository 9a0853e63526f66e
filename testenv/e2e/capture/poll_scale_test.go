//go:build scale

package capture

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestScaleIdlePoll(t *testing.T) {
	pollIdly(rig.New(t, rig.Setup{Limit: 10 * time.Minute}), rig.ScaleRows(t))
}
