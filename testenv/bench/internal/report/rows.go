package report

import (
	"fmt"
	"math"
	"slices"
)

// row is a comparison with its turns, all from one run.
type row struct {
	comparison
	scenario string
	// run is an index into the results' runs.
	run                      int
	ourTurns, referenceTurns []Turn
}

// rows takes each scenario from the latest run that finished it, or failing that from the one that got furthest.
func (r Results) rows() (rows []row) {
	for i, s := range Scenarios(Options{}) {
		chosen, furthest := -1, 0.0
		for n, run := range r.Runs {
			if share := float64(run.roundsOf(s)) / float64(s.Rounds(run.Options)); share > 0 && share >= furthest {
				chosen, furthest = n, share
			}
		}
		if chosen < 0 {
			continue
		}
		run := r.Runs[chosen]
		// A trial that another scenario shares may have had more turns.
		turnsOf := func(trial string) []Turn {
			turns := run.turnsOf(trial)
			return turns[:min(len(turns), s.Rounds(run.Options))]
		}
		for _, c := range Scenarios(run.Options)[i].comparisons {
			rows = append(rows, row{c, s.Name, chosen, turnsOf(c.ours), turnsOf(c.reference)})
		}
	}
	return rows
}

// roundsOf counts the rounds in which all of a scenario's trials had a turn.
func (r Run) roundsOf(s Scenario) int {
	rounds := s.Rounds(r.Options)
	for _, trial := range s.Trials() {
		rounds = min(rounds, len(r.turnsOf(trial)))
	}
	return rounds
}

// current leaves out the runs that later ones have replaced.
func (r Results) current() (kept Results) {
	rows := r.rows()
	for n, run := range r.Runs {
		if slices.ContainsFunc(rows, func(r row) bool { return r.run == n }) {
			kept.Runs = append(kept.Runs, run)
		}
	}
	return kept
}

func (r row) figure() float64          { return r.metric.median(r.ourTurns) }
func (r row) referenceFigure() float64 { return r.metric.median(r.referenceTurns) }

// ratio is the middle of the confidence interval, if there are rounds enough for one.
func (r row) ratio() float64 {
	if i, exists := intervalOf(r.ratiosByRound()); exists {
		return i.mean
	}
	return divide(r.figure(), r.referenceFigure())
}

// spread is the ratio's confidence interval, or else the range of the rounds' ratios.
func (r row) spread() string {
	ratios := r.ratiosByRound()
	if i, exists := intervalOf(ratios); exists {
		return fmt.Sprintf("%s to %s (95%%, %d rounds)", number(i.low), number(i.high), len(ratios))
	}
	if len(ratios) < 2 {
		return ""
	}
	return number(ratios[0]) + " to " + number(ratios[len(ratios)-1])
}

// ratiosByRound are in ascending order.
func (r row) ratiosByRound() (ratios []float64) {
	for i := range min(len(r.ourTurns), len(r.referenceTurns)) {
		if ratio := divide(r.metric.of(r.ourTurns[i]), r.metric.of(r.referenceTurns[i])); !math.IsNaN(ratio) {
			ratios = append(ratios, ratio)
		}
	}
	slices.Sort(ratios)
	return ratios
}

func divide(x, by float64) float64 {
	if by == 0 {
		return math.NaN()
	}
	return x / by
}

// first returns the first row that a trial is a side of, and the trial's turns there.
func first(rows []row, trial string) (row, []Turn) {
	for _, r := range rows {
		switch trial {
		case r.ours:
			return r, r.ourTurns
		case r.reference:
			return r, r.referenceTurns
		}
	}
	return row{}, nil
}

// medianOf is NaN if no row has the trial.
func medianOf(rows []row, trial string, m metric) float64 {
	_, turns := first(rows, trial)
	return m.median(turns)
}
