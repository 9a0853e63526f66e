// Package manual tests the examples, commands and links of the documentation, and the licence notices.
package manual

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
