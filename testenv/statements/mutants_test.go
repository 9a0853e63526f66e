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
	{"null in one half of OR", "nulls.go", "return inBoth(t.fails(n.L), t.fails(n.R))", "return slices.Concat(t.fails(n.L), t.fails(n.R))"},
	{"null that IS NULL keeps", "nulls.go", "case *ast.IsNullExpr:\n\t\tif n.Not {", "case *ast.IsNullExpr:\n\t\tif true {"},
	{"null that a later outer join keeps", "nulls.go", "join.rejectedBy = append(join.rejectedBy, r.relations)", "join.rejected = true"},
	{"levels of a tree", "../watch/tree.go", "if len(all) == before {", "if true {"},
	{"carried column", "recursion.go", "step.outputs[i].column == own.fields[i]", "slices.Contains(own.fields, step.outputs[i].column)"},
	{"second mention", "tree.go", "e.into.mentions != 1", "false"},
	{"barrier around a recursion", "block.go", "v.passesIn && passes", "v.passesIn"},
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
