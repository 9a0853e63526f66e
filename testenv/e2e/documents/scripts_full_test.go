//go:build full

package documents

import (
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/script"
)

func TestLongScripts(t *testing.T) { script.Run(t, filepath.Join("testdata", "full")) }
