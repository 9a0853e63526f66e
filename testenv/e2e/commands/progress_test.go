package commands

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

// slowSnapshot keeps a snapshot moving for longer than a case lasts.
func slowSnapshot(r *rig.Rig) {
	r.Helper()
	r.CreateItems(8000)
	r.Configure(rig.ItemsIndex + "scan: {page_size: 20, max_rows_per_second: 40}")
}

func TestProgressIsLoggedWithoutATerminal(t *testing.T) {
	progress := regexp.MustCompile(`(?m)^.*snapshot.*\brows\W{1,2}[1-9].*$`)
	rig.InModes(t, []string{"plain"}, func(r *rig.Rig) {
		slowSnapshot(r)
		d := r.Start("run")
		r.Until(func() error {
			if lines := progress.FindAllString(d.Log(), -1); len(lines) < 2 {
				return fmt.Errorf("%d lines match %s, want 2", len(lines), progress)
			}
			return nil
		})
		if strings.ContainsAny(d.Log(), "\r\x1b") {
			r.Failf("the log holds terminal control characters: %q", d.Log())
		}
	})
}
