//go:build chaos

package statements

import (
	"os/exec"
	"strings"
	"testing"
)

// Each mutant gets the run of make test, and must leave a wrong document in it.
func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-overlay", m.overlay(t), "-run", "^TestRandomStatements$", ".").CombinedOutput()
			stale, misread := strings.Count(string(out), "stale: "), strings.Count(string(out), "misread: ")
			if err == nil || stale+misread == 0 {
				t.Fatalf("the run found no wrong document (%v):\n%s", err, out)
			}
			t.Logf("%d indexes went stale, and %d were misread", stale, misread)
		})
	}
}
