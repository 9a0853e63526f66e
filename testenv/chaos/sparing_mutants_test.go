package chaos

import (
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

// sparingMutant is the product without one of the rules for sparing a write. The simulation must catch it.
type sparingMutant struct {
	name string
	// file is under pipeline/internal. It has old once.
	file, old, replacement string
}

var sparingMutants = []sparingMutant{
	{"no doubt after a takeover", "state/doubt.go", "if !s.doc.Settled {", "if false {"},
	{"no doubt after a write is given up", "flow/publish.go", "ls.interrupted.Store(true)", ""},
	{"no doubt of a skipped index", "state/doubt.go", `g.Skipped || g.Paused != ""`, "false"},
	{"no doubt after the state is lost", "state/align.go", "s.doubt(s.generation(index.Name))", ""},
	{"no doubt after Kafka is removed", "state/state.go", "unwritten events\")\n\t\ts.doubtAll()", "unwritten events\")"},
	{"no doubt after a gap", "apply/partition.go", "p.lostAt = time.Now()\n\tp.mu.Unlock()", "p.mu.Unlock()"},
	{"no doubt after an earlier sink's gap", "apply/partition.go", "r.Action == model.AskReconcile", "false"},
	{"no doubt after events are lost", "state/state.go", "RequestReconcileAll(cause)\n\ts.doubtAll()", "RequestReconcileAll(cause)"},
	{"no doubt of a reported write", "apply/spare.go", "if w.Index == index {", "if false {"},
	{"a reconcile spares in doubt", "compare/compare.go", "wrong || atRisk ||", "wrong || atRisk && false ||"},
	{"no comparison once doubt ends", "state/doubt.go", "if !noted {", "if !noted && false {"},
	{"a redelivered event is spared", "apply/spare.go", " && !e.Redelivered }", " }"},
	{"a dropped event is not forgotten", "apply/sink.go", "s.sparer.memory.forget(e)", ""},
	{"an event that overtakes another is spared", "apply/sink.go", "overtake(latest[i], e)", "e"},
	{"a listed failure is spared", "apply/spare.go", " || listed(e)", ""},
	{"a replay is spared", "job/worker.go", "Origin: w.origin", "Origin: model.Origin{Sparing: model.SpareAny}"},
	{"the memory is trusted", "apply/spare.go", "return stored.Version == c.last", "return true"},
	{"the routing is not compared", "apply/spare.go", ", stored.Routing != c.Routing", ""},
	{"a second copy is not noticed", "apply/spare.go", ", len(stored.Strays) > 0", ""},
	{"an altered _source is compared", "apply/spare.go", "if !s.verbatim {", "if false {"},
}

func (m sparingMutant) overlay(t *testing.T) string {
	t.Helper()
	overlay, err := product.Overlay(t.TempDir(), filepath.Join("..", "..", "pipeline", "internal", m.file), map[string]string{m.old: m.replacement})
	if err != nil {
		t.Fatal(err)
	}
	return overlay
}

func TestEachSparingPatchApplies(t *testing.T) {
	for _, m := range sparingMutants {
		t.Run(m.name, func(t *testing.T) { m.overlay(t) })
	}
}
