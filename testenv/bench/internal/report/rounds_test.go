package report

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestTheOrderOfTurnsIsBalanced(t *testing.T) {
	for n := 2; n <= 7; n++ {
		if first := Order(n, 0); !slices.IsSorted(first) {
			t.Errorf("%d trials start in the order %v", n, first)
		}
		places, successions := map[[2]int]int{}, map[[2]int]int{}
		for round := range 2 * n {
			order := Order(n, round)
			for place, trial := range order {
				places[[2]int{place, trial}]++
				if place > 0 {
					successions[[2]int{order[place-1], trial}]++
				}
			}
		}
		for name, counts := range map[string]map[[2]int]int{"places": places, "successions": successions} {
			if got := slices.Compact(slices.Sorted(maps.Values(counts))); !slices.Equal(got, []int{2}) {
				t.Errorf("the %s of %d trials are not each taken twice: %v", name, n, counts)
			}
		}
	}
}

// pinnedLoads is a run in which the ceiling takes 4 s a round, and Tidemark these times.
func pinnedLoads(seconds ...float64) Run {
	run := Run{Options: Options{Rows: 12_000, Rounds: 3, LoadRounds: len(seconds)}}
	for _, s := range seconds {
		run.Turns = append(run.Turns,
			Turn{Trial: "pinned/ours", Rows: 12_000, Seconds: s, ServerCPU: map[string]float64{"search": 0.9 * s}},
			Turn{Trial: "pinned/ceiling", Rows: 12_000, Seconds: 4, ServerCPU: map[string]float64{"search": 3.92}})
	}
	return run
}

func TestEnoughRoundsGiveAConfidenceInterval(t *testing.T) {
	// The ratios are 1 and 1/4, so their logarithms are ln 2 from their mean: 0.5 times 2 to the power of ±2.571/√5.
	got := Results{[]Run{pinnedLoads(4, 16, 4, 16, 4, 16)}}.Tables()
	for _, want := range []string{"| 0.5 | 0.23 to 1.11 (95%, 6 rounds) |", "| 90% | 98%, ceiling |", "-load-runs 6"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
	if got := (Results{[]Run{pinnedLoads(4, 16, 4, 16, 4)}}).Tables(); !strings.Contains(got, "| 1 | 0.25 to 1 |") {
		t.Errorf("five rounds should give their range, in\n%s", got)
	}
}
