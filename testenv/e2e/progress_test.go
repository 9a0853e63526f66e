package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// slowSnapshot keeps a snapshot moving for longer than a case lasts.
func (r *rig) slowSnapshot() {
	r.Helper()
	r.createItems(8000)
	r.configure(itemsIndex + "scan: {page_size: 20, max_rows_per_second: 40}")
}

func TestProgressIsLoggedWithoutATerminal(t *testing.T) {
	progress := regexp.MustCompile(`(?m)^.*snapshot.*\brows\W{1,2}[1-9].*$`)
	inModes(t, []string{"plain"}, func(r *rig) {
		r.slowSnapshot()
		d := r.start("run")
		r.until(func() error {
			if lines := progress.FindAllString(d.Log(), -1); len(lines) < 2 {
				return fmt.Errorf("%d lines match %s, want 2", len(lines), progress)
			}
			return nil
		})
		if strings.ContainsAny(d.Log(), "\r\x1b") {
			r.failf("the log holds terminal control characters: %q", d.Log())
		}
	})
}
