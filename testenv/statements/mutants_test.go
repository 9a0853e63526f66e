package statements

import (
	"slices"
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
	{"whole column of a row that passes", "../watch/tester.go", "case c.Altered:\n", ""},
}

// rowTestMutants are of rules that random statements seldom meet. Each is for the tests of a package to catch.
var rowTestMutants = []struct {
	mutant
	directory, test string
}{
	{mutant{"row of NULLs", "rowtests.go", "if len(f.nulledBy(within.relations)) == 0 ||", "if true ||"}, planPackage, whatIsTested},
	{mutant{"preserved side", "rowtests.go", "!slices.Contains(within.relations, f.relation) ||", ""}, planPackage, whatIsTested},
	{mutant{"column beside a test", "rowtests.go", "if untested > 0 {", "if untested > 0 && false {"}, planPackage, whatIsTested},
	{mutant{"condition past a barrier", "rowtests.go", " && len(f.limits) == 1 && f.limits[0].Origin == origin && !f.limits[0].merged", ""}, planPackage, whatIsTested},
	{mutant{"changed value", "../watch/tester.go", "afterKnown && before == after", "afterKnown && (before == after || true)"}, ".", "TestRandomStatements"},
}

const planPackage, whatIsTested = "../../source/internal/plan", "TestWhatIsTestedOfARow"

// cascadeMutants are for TestRandomCascades to catch.
var cascadeMutants = []mutant{
	{"keys up the chain", "../hiddenkey/read.go", "maxLevels = 16", "maxLevels = 1"},
	{"the parent's spelling", "../hiddenkey/hiddenkey.go", "return both.Integers() &&", "return true ||"},
	{"a parent that comes later", "../hiddenkey/read.go", "b.above[found] = []row{unknown}", "b.above[found] = nil"},
	{"a row takes another parent", "../watch/hiddenkeys.go", "w.Updates = p.Table.WithSources(w.Updates, r.Columns...)", "_ = r"},
	{"a parent takes another key", "../watch/hiddenkeys.go", "search.Updates = h.table.WithSources(search.Updates, h.referenced...)", ""},
	{"a new value admits", "../watch/hiddenkeys.go", "if len(h.carried) > 0 {", "if false {"},
	{"keys of rejected rows", "../watch/hiddenkeys.go", "g.watchKeyedRows(c)", ""},
	{"a NULL admits", "presence.go", "return slices.Contains(p.tested[u], c)", "return false"},
	{"a NULL admits outside", "../plan/hiddenkeys.go", "return slices.Contains(u.Filtering, c)", "return false"},
	{"NOT EXISTS admits", "presence.go", "case *ast.ExistsSubqueryExpr:\n\t\t\tif !n.Not {", "case *ast.ExistsSubqueryExpr:\n\t\t\tif true {"},
	{"an outer join admits", "presence.go", "&& isRead(s, true) {", "{"},
	{"HAVING admits", "presence.go", "b.node.Having != nil ||", ""},
	{"an expression admits", "presence.go", "if column == nil || combines", "if column == nil {\n\t\t\tcontinue\n\t\t} else if combines"},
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
	for _, m := range slices.Concat(mutants, cascadeMutants) {
		m.overlay(t)
	}
	for _, m := range rowTestMutants {
		m.overlay(t)
	}
}
