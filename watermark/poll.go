package watermark

import "time"

// clockTolerance is how far two readings may disagree before a clock is taken
// to have stepped. Smaller steps are well inside any overlap.
const clockTolerance = time.Second

// Polled is how far polling has got. Its times are instants on the database's clock.
type Polled struct {
	// Through is the safe watermark of the last round that finished.
	Through time.Time `json:"through"`
	// Clock is the database's clock when that round began, and Local is ours.
	Clock time.Time `json:"clock"`
	Local time.Time `json:"local"`
}

// Round is the rows that one poll reads: those changed in [From, To).
type Round struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Next is the position once every row has been read.
	Next Polled `json:"next"`
}

// FirstPoll is the position of a feed that starts now.
func (w Windows) FirstPoll(clock Clock, local time.Time) Polled {
	return Polled{Through: clock.safeWatermark(w.Margin), Clock: clock.Now, Local: local}
}

// NextRound returns the round after last. An open transaction holds back the
// watermark, so that its rows are looked for until it ends, but not the rows of
// others. A hurried round reads past the present, because a column may round up.
func (w Windows) NextRound(last Polled, clock Clock, local time.Time, hurried bool) Round {
	round := Round{From: last.Through.Add(-w.Overlap), To: clock.Now.Add(-w.Margin).Truncate(time.Second), Next: w.FirstPoll(clock, local)}
	if hurried {
		round.To = clock.Now.Add(max(w.Margin, time.Second))
	}
	// If the clock stepped back, rows were stamped on both sides of the step.
	expected := last.Clock.Add(max(0, local.Sub(last.Local)))
	if step := expected.Sub(clock.Now); step > clockTolerance {
		round.From, round.To = round.From.Add(-step), expected.Add(time.Second)
	}
	return round
}
