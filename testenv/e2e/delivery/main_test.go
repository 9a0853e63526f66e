// Package delivery tests how writes reach the index: Kafka, leases, takeovers and the search engine's faults.
package delivery

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) { script.Run(t, "testdata") }
