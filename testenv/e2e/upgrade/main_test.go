//go:build upgrade

// Package upgrade tests that today's build takes over from each release.
package upgrade

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
