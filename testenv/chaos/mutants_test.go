package chaos

import (
	"os/exec"
	"path"
	"path/filepath"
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
	// needsOrders is whether only the sharded, routed index uses the safeguard.
	needsOrders bool
}

const fenceHeader = "func (f *Feed) fence() func(context.Context) error {\n"

var mutants = []mutant{
	{
		name: "no fence", file: "source/internal/tail/fence.go",
		patches:  map[string]string{fenceHeader: fenceHeader + "return func(context.Context) error { return nil }\n"},
		caughtAs: []violation{missing, stale, orphaned},
	},
	{
		name: "no versions", file: "sink/internal/document/bulk.go",
		patches: map[string]string{
			"out = strconv.AppendUint(append(out, `,\"version\":`...), uint64(e.Version), 10)": "",
			`,"version_type":"external_gte"`: "",
		},
		caughtAs: []violation{backwards, resurrected},
	},
	{
		name: "old routings stay", file: "pipeline/internal/apply/routing.go",
		patches:  map[string]string{"case c.Routing != e.Routing:": "case false:"},
		caughtAs: []violation{stale}, needsOrders: true,
	},
	{
		name: "locking reads", file: "source/internal/join/query.go",
		patches: map[string]string{
			"if s.Parent == nil || s.Single() {\n\t\treturn sql\n": "if s.Parent == nil || s.Single() {\n\t\treturn sql + \" FOR SHARE\"\n",
		},
		caughtAs: []violation{hindered},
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
	overlay, err := product.Overlay(t.TempDir(), filepath.Join("..", "..", m.file), m.patches)
	if err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", append([]string{"build", "-overlay", overlay}, args...)...)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the mutant: %v\n%s", err, out)
	}
}
