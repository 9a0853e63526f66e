// Package jobs tests the work that reads many rows: loads, rebuilds, replays, reconciles and verification.
package jobs

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) { script.Run(t, "testdata") }
