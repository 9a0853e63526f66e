//go:build full

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv"
)

// TestScriptsAlone runs, one at a time and on a server of their own, the scripts whose statements
// can cost any pipeline on that server a reconcile.
func TestScriptsAlone(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join("testdata", "alone", "*.txt"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts found: %v", err)
	}
	server := privateMySQL(t, testenv.MySQLOptions{})
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			steps, err := parseScript(string(text))
			if err != nil {
				t.Fatalf("%s:%v", path, err)
			}
			runScript(newRig(t, setup{server: server}), path, steps)
		})
	}
}
