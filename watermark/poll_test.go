package watermark

import (
	"math/rand/v2"
	"testing"
	"time"
)

// Rows are stamped by a clock that differs from ours and steps both ways, and
// commit late: within the overlap, or later while their transaction is in view.
func TestRoundsCoverEveryCommit(t *testing.T) {
	windows := Windows{Overlap: 20 * time.Second, Margin: 2 * time.Second}
	type change struct{ stamp, commits time.Time }
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		seesWriters, steps := seed%2 == 0, seed%4 == 1
		local := time.Date(2026, time.June, 24, 0, 0, 0, 0, time.UTC)
		skew := time.Duration(random.IntN(7200)-3600) * time.Second
		last := windows.FirstPoll(Clock{Now: local.Add(skew)}, local)
		var unseen []change
		for turn := range 200 {
			quiet, stepAt := turn >= 100, random.IntN(40)
			for second := range 5 {
				local = local.Add(time.Second)
				if steps && !quiet && second == stepAt {
					skew += time.Duration(random.IntN(7200)-3600) * time.Second
					unseen = unseen[:0:0] // a commit that straddles a step is left to the reconcile
				}
				delay := time.Duration(random.IntN(15)) * time.Second
				if seesWriters {
					delay *= 20
				} else if steps {
					delay = 0
				}
				if !quiet {
					unseen = append(unseen, change{local.Add(skew), local.Add(delay)})
				}
			}
			clock := Clock{Now: local.Add(skew)}
			for _, c := range unseen {
				if seesWriters && c.commits.After(local) && (clock.OldestWriter.IsZero() || c.stamp.Before(clock.OldestWriter)) {
					clock.OldestWriter = c.stamp
				}
			}
			hurried := random.IntN(5) == 0
			round := windows.NextRound(last, clock, local, hurried)
			var left []change
			for _, c := range unseen {
				committed := !c.commits.After(local)
				if committed && !c.stamp.Before(round.From) && c.stamp.Before(round.To) {
					continue
				}
				left = append(left, c)
				if committed && hurried {
					t.Fatalf("seed %d: hurried round %+v misses %+v", seed, round, c)
				}
			}
			unseen, last = left, round.Next
		}
		if len(unseen) > 0 {
			t.Fatalf("seed %d: never polled: %+v", seed, unseen[0])
		}
	}
}

func TestRoundReadsBothSidesOfAStepBack(t *testing.T) {
	windows := Windows{Overlap: time.Minute, Margin: 5 * time.Second}
	noon := time.Date(2026, time.June, 24, 12, 0, 0, 0, time.UTC)
	last := windows.FirstPoll(Clock{Now: noon}, noon)
	round := windows.NextRound(last, Clock{Now: noon.Add(10*time.Minute - time.Hour)}, noon.Add(10*time.Minute), false)
	for _, stamp := range []time.Time{noon.Add(9 * time.Minute), noon.Add(time.Second - time.Hour)} {
		if stamp.Before(round.From) || !stamp.Before(round.To) {
			t.Errorf("%+v misses a row stamped %s", round, stamp)
		}
	}
}
