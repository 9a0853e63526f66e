//go:build bench && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"
)

// sample is what one turn measured.
type sample struct {
	// Rows are rows, updates or commits.
	Rows    int     `json:"rows"`
	Seconds float64 `json:"seconds"`
	// CPU has the seconds of each of the contender's processes, and PeakRSS the bytes of the largest.
	CPU       []float64          `json:"cpu_seconds,omitempty"`
	PeakRSS   int64              `json:"peak_rss,omitempty"`
	ServerCPU map[string]float64 `json:"server_cpu_seconds"`
	// Queries counts the statements that MySQL got, from anyone.
	Queries int64   `json:"mysql_queries"`
	Probes  int     `json:"probes,omitempty"`
	P50     float64 `json:"p50_ms,omitempty"`
	P99     float64 `json:"p99_ms,omitempty"`
	// These three are of a load that is followed by a restart.
	Connections    int     `json:"connections,omitempty"`
	RestartSeconds float64 `json:"restart_seconds,omitempty"`
	StateBytes     int     `json:"state_bytes,omitempty"`
	Detail         string  `json:"detail,omitempty"`
	// Caveat is how the turn fell short of the work that it is named for.
	Caveat string `json:"caveat,omitempty"`
}

func (s sample) rate() float64 { return float64(s.Rows) / s.Seconds }

func (s sample) String() string {
	text := fmt.Sprintf("%s in %.2f s, %s/s", count(s.Rows), s.Seconds, number(s.rate()))
	if s.Probes > 0 {
		text += fmt.Sprintf("; p50 %.1f ms, p99 %.1f ms of %d", s.P50, s.P99, s.Probes)
	}
	if len(s.CPU) > 0 {
		text += fmt.Sprintf("; %.0f MiB", peakMemory.of(s))
	}
	text += fmt.Sprintf("; %d queries; CPU µs a row: own %.1f", s.Queries, cpuPerRow.of(s))
	for _, name := range slices.Sorted(maps.Keys(s.ServerCPU)) {
		text += fmt.Sprintf(", %s %.1f", name, 1e6*s.ServerCPU[name]/float64(s.Rows))
	}
	for _, note := range []string{s.Detail, s.Caveat} {
		if note != "" {
			text += "; " + note
		}
	}
	return text
}

// meter is a running clock.
type meter struct {
	b        *bench
	began    time.Time
	before   sample
	children []*child
}

// startMeter counts the children's CPU from now, and that of any added later from their start.
func (b *bench) startMeter(ctx context.Context, children ...*child) (*meter, error) {
	m := &meter{b: b, children: children}
	var err error
	m.before, err = m.read(ctx)
	m.began = time.Now()
	return m, err
}

func (m *meter) read(ctx context.Context) (sample, error) {
	s := sample{ServerCPU: map[string]float64{}}
	var errs []error
	for name, pid := range map[string]int{"mysql": m.b.pids.mysql, "kafka": m.b.pids.kafka, "search": m.b.pids.search, "bench": os.Getpid()} {
		if pid != 0 {
			seconds, err := cpuSeconds(pid)
			s.ServerCPU[name], errs = seconds, append(errs, err)
		}
	}
	for _, c := range m.children {
		seconds, peak, err := c.usage()
		s.CPU, s.PeakRSS, errs = append(s.CPU, seconds), max(s.PeakRSS, peak), append(errs, err)
	}
	err := m.b.admin.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(new(string), &s.Queries)
	return s, errors.Join(append(errs, err)...)
}

func (m *meter) stop(ctx context.Context, rows int) (sample, error) {
	elapsed := time.Since(m.began)
	s, err := m.read(ctx)
	s.Rows, s.Seconds = rows, elapsed.Seconds()
	s.Queries -= m.before.Queries + 1 // the meter's own
	for name, seconds := range m.before.ServerCPU {
		s.ServerCPU[name] -= seconds
	}
	for i, seconds := range m.before.CPU {
		s.CPU[i] -= seconds
	}
	return s, err
}

// measure times work on settled servers.
func (b *bench) measure(ctx context.Context, rows int, work func(*meter) error, children ...*child) (sample, error) {
	if err := b.settle(ctx); err != nil {
		return sample{}, err
	}
	m, err := b.startMeter(ctx, children...)
	if err != nil {
		return sample{}, err
	}
	if err := work(m); err != nil {
		return sample{}, err
	}
	return m.stop(ctx, rows)
}
