//go:build upgrade

package upgrade

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/product"
)

// The Go program in a release's manual is built against today's packages, and run.
func TestUpgradeOfDocumentedProgram(t *testing.T) {
	release := os.Getenv(releaseEnv)
	if release == "" {
		t.Fatalf("%s is not set; run `make upgrade`", releaseEnv)
	}
	program := filepath.Join(t.TempDir(), "embed")
	// A file named on the command line takes its imports from the working directory's module.
	build := exec.CommandContext(t.Context(), "go", "build", "-o", program, filepath.Join(release, "docs", "embed", "main.go"))
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("the release's program no longer builds: %v\n%s", err, out)
	}

	r := rig.New(t, rig.Setup{})
	r.CreateItems(20)
	r.Configure(rig.ItemsIndex)
	r.CLI.Binary = product.Binary(program)
	if printed := r.Tidemark().Stdout; !strings.Contains(printed, r.Alias("items")+"-000001") {
		r.Failf("the program printed no status of its index:\n%s", printed)
	}
	r.Equal("items", rig.ItemsOracle)
}
