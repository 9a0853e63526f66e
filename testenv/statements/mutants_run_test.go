//go:build chaos

package statements

import (
	"os/exec"
	"strings"
	"testing"
)

// Each mutant must be caught by several statements, so that no one of them is all that guards its rule.
func TestMutants(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-overlay", m.overlay(t), "-run", "^TestRandomStatements$", ".", "-seeds", "7").CombinedOutput()
			stale, misread := strings.Count(string(out), "stale: "), strings.Count(string(out), "misread: ")
			if err == nil || stale+misread < 2 {
				t.Fatalf("the run found %d wrong indexes (%v):\n%s", stale+misread, err, out)
			}
			t.Logf("%d indexes went stale, and %d were misread", stale, misread)
		})
	}
}

func TestCascadeMutants(t *testing.T) {
	for _, m := range cascadeMutants {
		t.Run(m.name, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-overlay", m.overlay(t), "-run", "^TestRandomCascades$", ".").CombinedOutput()
			stale := strings.Count(string(out), "stale: ")
			if err == nil || stale == 0 {
				t.Fatalf("the run found no stale index (%v):\n%s", err, out)
			}
			t.Logf("%d indexes went stale", stale)
		})
	}
}

func TestStepMutants(t *testing.T) {
	for _, m := range stepMutants {
		t.Run(m.name, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-overlay", m.overlay(t), "-run", "Steps", "../../source/internal/plan").CombinedOutput()
			if err == nil || !strings.Contains(string(out), "--- FAIL") {
				t.Fatalf("no test failed (%v):\n%s", err, out)
			}
		})
	}
}
