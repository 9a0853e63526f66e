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
	"github.com/tidemark/tidemark/watermark"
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
	// events measures the count of the leader of one epoch.
	events present.Meter
	epoch  watermark.Epoch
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
		meter.Record(now, present.ProgressOf(job).Done)
		left, _ := present.TimeLeft(job, meter.Rate())
		meters[job.ID], paces[job.ID] = meter, pace{meter.Rate(), left.Seconds()}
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
		latest.LagSeconds, latest.EventsPerSecond = new(status.LagSeconds), new(m.eventRate(latest.Time, status))
	}
	m.samples = append(m.samples[max(0, len(m.samples)+1-samplesKept):], latest)
}

// eventRate starts afresh in each epoch, as the count does.
func (m *monitor) eventRate(now time.Time, status pipeline.Status) float64 {
	if status.Leader != nil && status.Leader.Epoch != m.epoch {
		m.events, m.epoch = present.Meter{}, status.Leader.Epoch
	}
	m.events.Record(now, status.EventsPublished)
	return m.events.Rate()
}

func (m *monitor) history() []point {
	m.mu.Lock()
	defer m.mu.Unlock()
	return append([]point{}, m.samples...)
}
