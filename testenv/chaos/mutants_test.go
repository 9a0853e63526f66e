package chaos

import (
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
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

func TestEachPatchAppliesAndCompiles(t *testing.T) {
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) { m.build(t, "github.com/tidemark/tidemark/"+path.Dir(m.file)) })
	}
}

// build runs go build with the arguments, on the patched source.
func (m mutant) build(t *testing.T, args ...string) {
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
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: patched}})
	must(err)
	must(os.WriteFile(patched, []byte(source), 0o600))
	must(os.WriteFile(overlay, replacements, 0o600))
	build := exec.CommandContext(t.Context(), "go", append([]string{"build", "-overlay", overlay}, args...)...)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the mutant: %v\n%s", err, out)
	}
}
