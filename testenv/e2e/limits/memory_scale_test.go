//go:build scale

package limits

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestScaleLargeDocuments(t *testing.T) {
	for _, mode := range []string{"plain", "kafka"} {
		t.Run(mode, func(t *testing.T) {
			largeDocuments(rig.New(t, rig.Setup{Kafka: mode == "kafka", Direct: true, Limit: 5 * time.Minute}), 1500, 200, 200)
		})
	}
}
