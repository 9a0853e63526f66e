// Package limits tests what Tidemark may cost: memory, load on MySQL, and one index's delay to another.
package limits

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
