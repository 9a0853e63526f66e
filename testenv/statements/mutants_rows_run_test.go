//go:build chaos

package statements

import (
	"os/exec"
	"strings"
	"testing"
)

func TestRowTestMutants(t *testing.T) {
	for _, m := range rowTestMutants {
		t.Run(m.name, func(t *testing.T) {
			out, err := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-vet=off", "-overlay", m.overlay(t), "-run", "^"+m.test+"$", m.directory).CombinedOutput()
			if !strings.Contains(string(out), "--- FAIL: "+m.test) {
				t.Fatalf("%s did not fail (%v):\n%s", m.test, err, out)
			}
		})
	}
}
