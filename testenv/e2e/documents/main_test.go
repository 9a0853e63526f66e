// Package documents tests what a document holds: values, keys, includes, statements, mappings and routing.
package documents

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestScripts(t *testing.T) { script.Run(t, "testdata") }
