package commands

import (
	"net/http"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

func TestDeletingAsksOnATerminal(t *testing.T) {
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		keyboard, terminal := openTerminal(r)
		typing := func(answer string, code int, args ...string) {
			onTerminal := r.CLI
			onTerminal.Stdin = terminal
			_, err := keyboard.WriteString(answer + "\n")
			r.Must(err)
			result, err := onTerminal.Run(r.Ctx, args...)
			r.Must(err)
			r.Answered(result, code, `\[y/N\]`)
		}
		has := func(path string, want int) {
			if status, body, err := r.Engine.Do(r.Ctx, http.MethodGet, path, nil); err != nil || status != want {
				r.Failf("%s: status %d, want %d: %v %s", path, status, want, err, body)
			}
		}
		items := r.Alias("items")
		r.CreateItems(3)
		r.FillAsAnotherTool("items")
		r.Configure("indexes: {items: {table: items}}")
		typing("", 1, "rebuild", items, "--adopt")
		has("/"+items+"/_doc/old", http.StatusOK)
		typing("y", 0, "rebuild", items, "--adopt")
		typing("no", 1, "destroy")
		has("/"+items+"/_doc/1", http.StatusOK)
		typing("Yes", 0, "destroy")
		has("/"+items, http.StatusNotFound)
	})
}
