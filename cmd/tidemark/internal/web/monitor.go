package web

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/tidemark/tidemark/cmd/tidemark/internal/present"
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
}

// point is one sample for the charts. What could not be read is nil.
type point struct {
	Time            time.Time `json:"time"`
	LagSeconds      *float64  `json:"lag_seconds"`
	EventsPerSecond *float64  `json:"events_per_second"`
}

func (m *monitor) status(ctx context.Context) (pipeline.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, statusLimit)
	defer cancel()
	status, err := m.node.Status(ctx)
	if err != nil {
		return status, fmt.Errorf("cannot read the pipeline's state: %w", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.last, m.read = status, time.Now()
	return status, nil
}

// lastKnown returns the newest status that could be read, and its age.
func (m *monitor) lastKnown() (pipeline.Status, time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.read.IsZero() {
		return m.last, time.Since(m.started)
	}
	return m.last, time.Since(m.read)
}

func (m *monitor) sample(ctx context.Context) {
	status, err := m.status(ctx)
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
