package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
)

// metric gives NaN for what was not measured.
type metric struct {
	unit string
	of   func(Turn) float64
}

var (
	rate          = metric{unit: "/s", of: Turn.Rate}
	ownCPU        = metric{unit: " µs", of: func(t Turn) float64 { return 1e6 * t.CPU / float64(t.Rows) }}
	peakMemory    = metric{unit: " MiB", of: func(t Turn) float64 { return float64(t.PeakRSS) / (1 << 20) }}
	p99           = metric{unit: " ms", of: func(t Turn) float64 { return t.P99 }}
	connections   = metric{of: func(t Turn) float64 { return float64(t.Connections) }}
	restartTime   = metric{unit: " s", of: func(t Turn) float64 { return t.RestartSeconds }}
	stateSize     = metric{unit: " bytes", of: func(t Turn) float64 { return float64(t.StateBytes) }}
	queries       = metric{of: func(t Turn) float64 { return 1000 * float64(t.Queries) / float64(t.Rows) }}
	textsEmbedded = metric{of: func(t Turn) float64 { return 1000 * float64(t.Texts) / float64(t.Rows) }}
	// indexBusy is the search server's CPU time, as a share of one core's.
	indexBusy = metric{unit: "%", of: func(t Turn) float64 { return 100 * t.ServerCPU["search"] / t.Seconds }}
	// Each commit of a live writer is itself one query.
	addedQueries = metric{of: func(t Turn) float64 { return queries.of(t) - 1000 }}

	mysqlCPU, kafkaCPU, searchCPU = serverCPU("mysql"), serverCPU("kafka"), serverCPU("search")
)

func serverCPU(server string) metric {
	return metric{unit: " µs", of: func(t Turn) float64 {
		if seconds, known := t.ServerCPU[server]; known {
			return 1e6 * seconds / float64(t.Rows)
		}
		return math.NaN()
	}}
}

func (m metric) median(turns []Turn) float64 {
	if len(turns) == 0 {
		return math.NaN()
	}
	values := make([]float64, len(turns))
	for i, t := range turns {
		values[i] = m.of(t)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (m metric) text(x float64) string {
	if math.IsNaN(x) {
		return number(x)
	}
	return number(x) + m.unit
}

// String is the turn's line in a run's progress.
func (t Turn) String() string {
	text := fmt.Sprintf("%s in %.2f s, %s", Count(t.Rows), t.Seconds, rate.text(t.Rate()))
	if t.Probes > 0 {
		text += fmt.Sprintf("; p50 %.1f ms, p99 %.1f ms of %d", t.P50, t.P99, t.Probes)
	}
	if t.Searches > 0 {
		text += fmt.Sprintf("; searches p50 %.1f ms, p99 %.1f ms of %d", t.SearchP50, t.SearchP99, t.Searches)
	}
	if t.Changed > 0 {
		text += fmt.Sprintf("; %d reconciles, %d writes for %d changed documents", t.Reconciles, t.IndexWrites, t.Changed)
	}
	if t.PeakRSS > 0 {
		text += fmt.Sprintf("; %.0f MiB", peakMemory.of(t))
	}
	text += fmt.Sprintf("; %d queries; CPU µs a row: own %.1f", t.Queries, ownCPU.of(t))
	for _, name := range slices.Sorted(maps.Keys(t.ServerCPU)) {
		text += fmt.Sprintf(", %s %.1f", name, serverCPU(name).of(t))
	}
	if t.StateBytes > 0 {
		text += fmt.Sprintf("; %d connections; a restart takes %.1f s", t.Connections, t.RestartSeconds)
	}
	for _, note := range []string{t.Detail, t.Caveat} {
		if note != "" {
			text += "; " + note
		}
	}
	return text
}

// number gives all the whole digits, or else three significant ones, and two below 1.
func number(x float64) string {
	switch {
	case math.IsNaN(x):
		return "not measured"
	case math.Abs(x) >= 99.95:
		return Count(int(math.Round(x)))
	case math.Abs(x) < 1:
		return strconv.FormatFloat(x, 'g', 2, 64)
	}
	return strconv.FormatFloat(x, 'g', 3, 64)
}

// Count writes n with commas between the thousands.
func Count(n int) string {
	if -1000 < n && n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Count(n/1000), max(n%1000, -n%1000))
}
