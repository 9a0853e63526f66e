//go:build chaos

package chaos

import (
	"bytes"
	"os/exec"
	"testing"
)

func TestSparingMutants(t *testing.T) {
	simulate := func(t *testing.T, flags ...string) ([]byte, error) {
		args := append([]string{"test", "-count=1", "-vet=off", "-failfast", "-run", "^TestSpar"}, flags...)
		return exec.CommandContext(t.Context(), "go", append(args, "github.com/tidemark/tidemark/pipeline/internal/simulation")...).CombinedOutput()
	}
	if out, err := simulate(t); err != nil {
		t.Fatalf("the unpatched product fails: %v\n%s", err, out)
	}
	for _, m := range sparingMutants {
		t.Run(m.name, func(t *testing.T) {
			out, err := simulate(t, "-overlay", m.overlay(t))
			if !bytes.Contains(out, []byte("--- FAIL")) {
				t.Errorf("the simulation does not catch it: %v\n%s", err, out)
			}
		})
	}
}
