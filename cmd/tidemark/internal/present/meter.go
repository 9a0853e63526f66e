package present

import (
	"math"
	"time"

	"github.com/tidemark/tidemark/internal/model"
)

const rateWindow = 15 * time.Second

// Meter measures a job's recent rate.
type Meter struct {
	// samples holds the times at which the count changed, oldest first.
	samples []sample
}

type sample struct {
	at   time.Time
	rows int64
}

// Record notes how many rows the job has done.
func (m *Meter) Record(now time.Time, rows int64) {
	last := len(m.samples) - 1
	if last >= 0 && rows < m.samples[last].rows {
		m.samples, last = nil, -1 // the job has started another pass
	}
	if last < 0 || rows > m.samples[last].rows {
		m.samples = append(m.samples, sample{now, rows})
	}
	for len(m.samples) > 1 && now.Sub(m.samples[1].at) >= rateWindow {
		m.samples = m.samples[1:]
	}
}

// Rate is in rows a second, and needs one Record first. It falls to zero once the count has stood still for the whole window.
func (m *Meter) Rate(now time.Time) float64 {
	first, last := m.samples[0], m.samples[len(m.samples)-1]
	if !now.After(first.at) {
		return 0
	}
	return float64(last.rows-first.rows) / now.Sub(first.at).Seconds()
}

// TimeLeft estimates how long a job will take at that rate.
func TimeLeft(job model.JobStatus, rate float64) (_ time.Duration, known bool) {
	if rate <= 0 || job.Total <= job.Rows || job.State != model.JobRunning {
		return 0, false
	}
	seconds := math.Ceil(float64(job.Total-job.Rows) / rate)
	return time.Duration(min(seconds, math.MaxInt32)) * time.Second, true
}
