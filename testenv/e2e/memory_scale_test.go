//go:build scale

package e2e

import (
	"testing"
	"time"
)

func TestScaleLargeDocuments(t *testing.T) {
	for _, mode := range []string{"plain", "kafka"} {
		t.Run(mode, func(t *testing.T) {
			newRig(t, setup{kafka: mode == "kafka", direct: true, limit: 5 * time.Minute}).largeDocuments(1500, 200, 200)
		})
	}
}
