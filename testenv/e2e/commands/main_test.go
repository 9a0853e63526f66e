// Package commands tests what an operator uses: init, check, plan, apply, wait, status and metrics.
package commands

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) { script.Run(t, "testdata") }
