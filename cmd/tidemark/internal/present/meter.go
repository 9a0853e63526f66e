package present

import "time"

const (
	rateWindow = 15 * time.Second
	// minSampleGap bounds the samples, however many ask.
	minSampleGap = 100 * time.Millisecond
)

// Meter measures the recent rate of a count.
type Meter struct {
	// samples are oldest first.
	samples []sample
}

type sample struct {
	at    time.Time
	count int64
}

// Record notes what the count is. One that has fallen has started again, and one that is zero has yet to start.
func (m *Meter) Record(now time.Time, count int64) {
	if last := len(m.samples) - 1; count == 0 || last >= 0 && count < m.samples[last].count {
		m.samples = nil
	} else if last >= 0 && now.Sub(m.samples[last].at) < minSampleGap {
		return
	}
	m.samples = append(m.samples, sample{now, count})
	for len(m.samples) > 1 && now.Sub(m.samples[1].at) >= rateWindow {
		m.samples = m.samples[1:]
	}
}

// Rate is how much the count rises in a second. Counts rise by whole pages, so that a difference of two samples
// would swing with where they fall. This is the slope of the line that best fits all those in the window.
func (m *Meter) Rate() float64 {
	var sumT, sumC, sumTT, sumTC float64
	for _, s := range m.samples {
		t, c := s.at.Sub(m.samples[0].at).Seconds(), float64(s.count-m.samples[0].count)
		sumT, sumC, sumTT, sumTC = sumT+t, sumC+c, sumTT+t*t, sumTC+t*c
	}
	if sumC == 0 {
		return 0
	}
	n := float64(len(m.samples))
	return (n*sumTC - sumT*sumC) / (n*sumTT - sumT*sumT)
}
