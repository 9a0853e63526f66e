package statements

import (
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// mutant is the analysis with one rule taken out.
type mutant struct{ name, file, old, replacement string }

var mutants = []mutant{
	{"direction", "from.go", "reach.relations, reach.preserved = right.relations, left.relations", ""},
	{"barrier", "block.go", "b.dependent\n\t\tif passes {", "b.dependent\n\t\tif true {"},
	{"null in NOT IN", "condition.go", "if truthOnly || f.notNull", "if true || f.notNull"},
}

func (m mutant) overlay(t *testing.T) string {
	t.Helper()
	overlay, err := product.Overlay(t.TempDir(), "../../source/internal/statement/"+m.file, map[string]string{m.old: m.replacement})
	if err != nil {
		t.Fatal(err)
	}
	return overlay
}

func TestEachPatchApplies(t *testing.T) {
	for _, m := range mutants {
		m.overlay(t)
	}
}
