package report

import (
	"math"
	"slices"
)

// RoundsForInterval is how many rounds a ratio needs to be given a confidence interval.
const RoundsForInterval = 6

// Order says in which order n trials take their turns in a round, counted from 0.
//
// The rounds are the rows of a Williams design. Each odd one mirrors the one before, which cancels
// a steady drift. In any 2n rounds from the start, each trial takes each place, and follows
// each other trial, equally often.
func Order(n, round int) []int {
	// The design's first row is 0, 1, n-1, 2, n-2 and so on. Trials are numbered by their place in it.
	first := make([]int, n)
	for place := range first {
		first[place] = (place + 1) / 2
		if place%2 == 0 {
			first[place] = (n - place/2) % n
		}
	}
	order := make([]int, n)
	for place, symbol := range first {
		order[place] = slices.Index(first, (symbol+round/2)%n)
	}
	if round%2 == 1 {
		slices.Reverse(order)
	}
	return order
}

// studentT holds the 97.5th percentile of Student's t for 5, 6, 7 and so on degrees of freedom.
// The last serves for any more, which widens an interval by 5% at most.
var studentT = []float64{
	2.571, 2.447, 2.365, 2.306, 2.262, 2.228, 2.201, 2.179, 2.160, 2.145, 2.131,
	2.120, 2.110, 2.101, 2.093, 2.086, 2.080, 2.074, 2.069, 2.064, 2.060,
}

// interval is a geometric mean with its 95% confidence interval.
type interval struct{ low, mean, high float64 }

// intervalOf takes Student's interval of the ratios' logarithms. There is none of too few ratios, or with a zero among them.
func intervalOf(ratios []float64) (_ interval, exists bool) {
	if len(ratios) < RoundsForInterval || slices.Min(ratios) <= 0 {
		return interval{}, false
	}
	n := float64(len(ratios))
	var mean, squares float64
	for _, ratio := range ratios {
		mean += math.Log(ratio) / n
	}
	for _, ratio := range ratios {
		squares += math.Pow(math.Log(ratio)-mean, 2)
	}
	margin := studentT[min(len(ratios)-RoundsForInterval, len(studentT)-1)] * math.Sqrt(squares/(n-1)/n)
	return interval{math.Exp(mean - margin), math.Exp(mean), math.Exp(mean + margin)}, true
}
