package e2e

import (
	"net/http"
	"testing"
)

func TestDeletingAsksOnATerminal(t *testing.T) {
	inModes(t, []string{"plain"}, func(r *rig) {
		keyboard, terminal := r.openTerminal()
		typing := func(answer string, code int, args ...string) {
			onTerminal := r.cli
			onTerminal.Stdin = terminal
			_, err := keyboard.WriteString(answer + "\n")
			r.must(err)
			result, err := onTerminal.Run(r.ctx, args...)
			r.must(err)
			r.answered(result, code, `\[y/N\]`)
		}
		has := func(path string, want int) {
			if status, body, err := r.engine.Do(r.ctx, http.MethodGet, path, nil); err != nil || status != want {
				r.failf("%s: status %d, want %d: %v %s", path, status, want, err, body)
			}
		}
		items := r.alias("items")
		r.createItems(3)
		r.fillAsAnotherTool("items")
		r.configure("indexes: {items: {table: items}}")
		typing("", 1, "rebuild", items, "--adopt")
		has("/"+items+"/_doc/old", http.StatusOK)
		typing("y", 0, "rebuild", items, "--adopt")
		typing("no", 1, "destroy")
		has("/"+items+"/_doc/1", http.StatusOK)
		typing("Yes", 0, "destroy")
		has("/"+items, http.StatusNotFound)
	})
}
