//go:build chaos

package chaos

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// mutant is the product with one safeguard taken out.
type mutant struct {
	name, file string
	// patches maps text that occurs once in the file to what replaces it.
	patches map[string]string
	// caughtAs lists the violations that show this very safeguard to be missing.
	caughtAs []violation
}

const fenceHeader = "func (f *Feed) fence() func(context.Context) error {\n"

var mutants = []mutant{
	{
		name: "no fence", file: "source/internal/tail/fence.go",
		patches:  map[string]string{fenceHeader: fenceHeader + "return func(context.Context) error { return nil }\n"},
		caughtAs: []violation{missing, stale, orphaned},
	},
	{
		name: "no versions", file: "sink/bulk.go",
		patches: map[string]string{
			"out = strconv.AppendUint(append(out, `,\"version\":`...), uint64(e.Version), 10)": "",
			`,"version_type":"external_gte"`: "",
		},
		caughtAs: []violation{backwards, resurrected},
	},
}

// Every build gets the same run, so only the patch explains a failure.
func TestMutants(t *testing.T) {
	o := options{
		seed: cmp.Or(*seedFlag, 1), faults: 8, faultsPerRound: 4, writes: 6000, products: 2000, processes: 2,
		kafka: *kafkaFlag, only: []string{heldCommit, lateBulk},
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			o := o
			o.binary = m.build(t)
			r := play(t, o)
			if !slices.ContainsFunc(m.caughtAs, func(v violation) bool { return r.violations[v] > 0 }) {
				t.Fatalf("the run found no document that is any of %q", m.caughtAs)
			}
			if err := os.RemoveAll(r.logs); err != nil {
				t.Error(err)
			}
		})
	}
	t.Run("unpatched", func(t *testing.T) { survive(t, o) })
}

func (m mutant) build(t *testing.T) product.Binary {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	original, err := filepath.Abs(filepath.Join("..", "..", m.file))
	must(err)
	content, err := os.ReadFile(original)
	must(err)
	source := string(content)
	for old, replacement := range m.patches {
		if n := strings.Count(source, old); n != 1 {
			t.Fatalf("the patch no longer applies: %s has %q %d times, want once; update the mutant", m.file, old, n)
		}
		source = strings.Replace(source, old, replacement, 1)
	}
	dir := t.TempDir()
	patched, overlay, binary := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "tidemark")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: patched}})
	must(err)
	must(os.WriteFile(patched, []byte(source), 0o600))
	must(os.WriteFile(overlay, replacements, 0o600))
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-o", binary, "github.com/tidemark/tidemark/cmd/tidemark")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the mutant: %v\n%s", err, out)
	}
	return product.Binary(binary)
}
