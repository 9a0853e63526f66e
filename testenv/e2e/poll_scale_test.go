//go:build scale

package e2e

import (
	"testing"
	"time"
)

func TestScaleIdlePoll(t *testing.T) {
	newRig(t, setup{limit: 10 * time.Minute}).pollIdly(scaleRows(t))
}
