package report

import (
	"strings"
	"testing"
)

func TestEachSizeIsPublishedByItself(t *testing.T) {
	cpu := map[string]float64{"mysql": 10, "search": 50}
	tenth := Turn{Trial: "large-load/tenth", Rows: 1e6, Seconds: 50, CPU: 20, ServerCPU: cpu, PeakRSS: 100 << 20}
	ours := Turn{Trial: "large-load/ours", Rows: 1e7, Seconds: 600, CPU: 200, ServerCPU: cpu, PeakRSS: 110 << 20}
	steady := Turn{Trial: "large-steady/ours", Rows: 450_000, Seconds: 900.2, P50: 12}
	run := func(rows int, turns ...Turn) Run {
		return Run{Options: Options{LargeRows: rows, Rounds: 3}, Turns: turns}
	}
	for name, c := range map[string]struct {
		runs []Run
		want string
	}{
		"the smaller alone":        {[]Run{run(1e7, tenth)}, "| First load | 1,000,000 | 50 s | 50 µs |  | 20; 10; 50 | 100 MiB |  |\n"},
		"the larger alone":         {[]Run{run(1e7, ours)}, "| First load | 10,000,000 | 10 min | 60 µs |  | 20; 1; 5 | 110 MiB |  |\n"},
		"both in one run":          {[]Run{run(1e7, tenth, ours)}, "| 60 µs | 1.2 | 20; 1; 5 | 110 MiB | 1.1 |\n"},
		"a split run says so":      {[]Run{run(1e7, tenth), run(1e7, ours)}, "| 60 µs | 1.2 (two runs) |"},
		"no ratio to another size": {[]Run{run(2e7, tenth), run(1e7, ours)}, "| 60 µs |  | 20; 1; 5 | 110 MiB |  |\n"},
		"the true length":          {[]Run{run(1e7, steady)}, "| Steady writes | 10,000,000 | 15 min | 12 ms lag |"},
	} {
		t.Run(name, func(t *testing.T) {
			got := Results{c.runs}.current().Tables()
			if !strings.Contains(got, c.want) || strings.Contains(got, "Rebuild") || strings.Contains(got, "of the rounds") {
				t.Errorf("want %q, and no other work, in\n%s", c.want, got)
			}
		})
	}
}
