//go:build bench && linux

package main

import (
	"context"
	"errors"
	"math"
	"os"
	"time"

	"github.com/tidemark/tidemark/testenv/bench/internal/report"
)

// sample is what one turn measured.
type sample = report.Turn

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
		s.CPU, s.PeakRSS, errs = s.CPU+seconds, max(s.PeakRSS, peak), append(errs, err)
	}
	err := m.b.admin.QueryRowContext(ctx, "SHOW GLOBAL STATUS LIKE 'Questions'").Scan(new(string), &s.Queries)
	return s, errors.Join(append(errs, err)...)
}

func (m *meter) stop(ctx context.Context, rows int) (sample, error) {
	elapsed := time.Since(m.began)
	s, err := m.read(ctx)
	s.Rows, s.Seconds = rows, thousandths(elapsed.Seconds())
	s.Queries -= m.before.Queries + 1 // the meter's own
	for name, seconds := range m.before.ServerCPU {
		s.ServerCPU[name] = thousandths(s.ServerCPU[name] - seconds)
	}
	s.CPU = thousandths(s.CPU - m.before.CPU)
	return s, err
}

// thousandths rounds away digits that only lengthen the results file.
func thousandths(x float64) float64 { return math.Round(1000*x) / 1000 }

// measure times work on rested servers.
func (b *bench) measure(ctx context.Context, rows int, work func(*meter) error) (sample, error) {
	if err := b.rest(ctx); err != nil {
		return sample{}, err
	}
	m, err := b.startMeter(ctx)
	if err != nil {
		return sample{}, err
	}
	if err := work(m); err != nil {
		return sample{}, err
	}
	return m.stop(ctx, rows)
}
