package web

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
	"github.com/tidemark/tidemark/internal/cause"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline"
)

const (
	statusLimit    = 3 * time.Second
	sampleInterval = 2 * time.Second
	samplesKept    = int(15 * time.Minute / sampleInterval)
)

// monitor remembers the status, for the charts and for when it cannot be read.
type monitor struct {
	node    present.Node
	started time.Time

	mu sync.Mutex
	// last is the newest status, and read its time; zero before the first.
	last    pipeline.Status
	read    time.Time
	samples []point
	// sampled is the status behind the newest sample that has a rate.
	sampled pipeline.Status
	// unreadSince is when the present run of failed reads began.
	unreadSince time.Time
	meters      map[string]*present.Meter
}

// point is one sample for the charts. What could not be read is nil.
type point struct {
	Time            time.Time `json:"time"`
	LagSeconds      *float64  `json:"lag_seconds"`
	EventsPerSecond *float64  `json:"events_per_second"`
}

// status returns, beside an error, the last known status with that error as its first cause.
func (m *monitor) status(ctx context.Context) (pipeline.Status, error) {
	asked := time.Now()
	limited, cancel := context.WithTimeout(ctx, statusLimit)
	defer cancel()
	status, err := m.node.Status(limited)
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.last, m.read, m.unreadSince = status, time.Now(), time.Time{}
		return status, nil
	}
	if m.unreadSince.IsZero() && ctx.Err() == nil { // a caller that left says nothing of the cluster
		m.unreadSince = asked
	}
	status, err = m.last, present.Unread(err)
	// What was wrong with an index still is, for all that is known.
	lasting := slices.DeleteFunc(slices.Clone(status.Causes), func(c cause.Cause) bool { return c.Index == "" })
	status.Causes = append([]cause.Cause{cause.Unreadable(err, m.unreadSince)}, lasting...)
	return status, err
}

// unknownFor is the age of the newest status that could be read.
func (m *monitor) unknownFor() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return time.Since(cmp.Or(m.read, m.started))
}

// pace is how fast an open job goes. What is not known is zero.
type pace struct {
	RowsPerSecond float64 `json:"rows_per_second"`
	SecondsLeft   float64 `json:"seconds_left"`
}

// paces notes how far the open jobs are, and returns their paces by id.
func (m *monitor) paces(jobs []model.JobStatus) map[string]pace {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, meters, paces := time.Now(), map[string]*present.Meter{}, map[string]pace{}
	for _, job := range jobs {
		if job.State != model.JobRunning {
			continue
		}
		meter := cmp.Or(m.meters[job.ID], &present.Meter{})
		meter.Record(now, job.Rows)
		left, _ := present.TimeLeft(job, meter.Rate(now))
		meters[job.ID], paces[job.ID] = meter, pace{meter.Rate(now), left.Seconds()}
	}
	m.meters = meters
	return paces
}

func (m *monitor) sample(ctx context.Context) {
	status, err := m.status(ctx)
	m.paces(status.Jobs)
	m.mu.Lock()
	defer m.mu.Unlock()
	latest := point{Time: time.Now()}
	if err == nil { // otherwise the gap shows in the charts, and the page gives the error
		latest.LagSeconds, latest.EventsPerSecond = new(status.LagSeconds), new(eventRate(m.sampled, status))
		m.sampled = status
	}
	m.samples = append(m.samples[max(0, len(m.samples)+1-samplesKept):], latest)
}

// eventRate goes by the leader's own clock, which is saved with its count.
func eventRate(before, after pipeline.Status) float64 {
	if before.Leader == nil || after.Leader == nil || before.Leader.Epoch != after.Leader.Epoch || !after.Leader.RenewedAt.After(before.Leader.RenewedAt) {
		return 0
	}
	return float64(max(0, after.EventsPublished-before.EventsPublished)) / after.Leader.RenewedAt.Sub(before.Leader.RenewedAt).Seconds()
}

func (m *monitor) history() []point {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]point{}, m.samples...)
}
