//go:build bench && linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

type scenario struct {
	name        string
	comparisons []comparison
}

// comparison makes one row of the table.
type comparison struct {
	work   string
	metric metric
	// ours and reference name trials. So does baseline, whose figure is taken off both.
	ours, reference, baseline string
	target                    *target
}

// target bounds the ratio, or our own figure if there is no reference.
type target struct {
	Bound  float64 `json:"bound"`
	AtMost bool    `json:"at_most"`
}

func atLeast(bound float64) *target { return &target{Bound: bound} }
func atMost(bound float64) *target  { return &target{Bound: bound, AtMost: true} }

// metric gives NaN for what was not measured.
type metric struct {
	unit string
	of   func(sample) float64
}

var (
	rowRate     = metric{"rows/s", sample.rate}
	commitRate  = metric{"commits/s", sample.rate}
	timePerRow  = metric{"µs", func(s sample) float64 { return 1e6 / s.rate() }}
	cpuPerRow   = metric{"µs", func(s sample) float64 { return 1e6 * sum(s.CPU) / float64(s.Rows) }}
	peakMemory  = metric{"MiB", func(s sample) float64 { return float64(s.PeakRSS) / (1 << 20) }}
	p99         = metric{"ms", func(s sample) float64 { return s.P99 }}
	queries     = metric{"queries", func(s sample) float64 { return 1000 * float64(s.Queries) / float64(s.Rows) }}
	busiestSink = metric{"%", func(s sample) float64 { return 100 * slices.Max(s.CPU[1:]) / sum(s.CPU[1:]) }}
	connections = metric{"connections", func(s sample) float64 { return float64(s.Connections) }}
	restartTime = metric{"s", func(s sample) float64 { return s.RestartSeconds }}
	stateSize   = metric{"bytes", func(s sample) float64 { return float64(s.StateBytes) }}
	mysqlCPU    = metric{"ms", func(s sample) float64 {
		if seconds, known := s.ServerCPU["mysql"]; known {
			return 1e6 * seconds / float64(s.Rows)
		}
		return math.NaN()
	}}
)

func scenarios(o options) []scenario {
	versus := func(work string, m metric, ours, reference string, t *target) comparison {
		return comparison{work: work, metric: m, ours: ours, reference: reference, target: t}
	}
	of := func(name string, comparisons ...comparison) scenario { return scenario{name, comparisons} }
	latency := func(rate int) scenario {
		stage, work := fmt.Sprintf("latency-%d", rate), "Commit to GET, p99 at "+count(rate)+" commits/s"
		return of(stage,
			versus(work+", against defaults", p99, stage+"/ours", stage+"/default", atMost(0.2)),
			versus(work+", against tuned", p99, stage+"/ours", stage+"/tuned", atMost(1)))
	}
	live := func(work string, m metric) comparison {
		return comparison{work: work, metric: m, ours: "latency-1000/ours", reference: "latency-1000/tuned", baseline: "latency-1000/alone"}
	}
	inBothOrders := func(name, work, ours, reference string, t *target) scenario {
		return of(name, versus(work, rowRate, ours, reference, t), versus(work+", by primary key", rowRate, ours+"-by-key", reference, t))
	}
	rows := count(o.Rows)
	catchUp, scale := "Catch-up of "+rows+" updates to ", count(o.ScaleRows)+" rows against "+rows
	all := []scenario{
		inBothOrders("load", "First load of "+rows+" flat rows, in process", "load/ours", "load/ceiling", atLeast(0.75)),
		inBothOrders("load-kafka", "First load of "+rows+" flat rows, through Kafka", "load/ours-kafka", "load/ceiling", atLeast(0.65)),
		inBothOrders("load-joined", "First load of "+rows+" joined documents", "joined/ours", "joined/ceiling", atLeast(0.6)),
		of("load-statement", versus("First load of "+rows+" joined documents, by a statement", rowRate, "joined/statement", "joined/ours", atLeast(0.9))),
		of("shards",
			versus("First load of "+rows+" flat rows from 1,024 shards", rowRate, "shards/many", "shards/one", atLeast(0.8)),
			versus("Peak memory with 1,024 shards", peakMemory, "shards/many", "", atMost(160)),
			versus("Connections with 1,024 shards", connections, "shards/many", "shards/one", atMost(1)),
			versus("Start, wait and stop with 1,024 shards", restartTime, "shards/many", "", atMost(10)),
			versus("The state's size with 1,024 shards", stateSize, "shards/many", "shards/one", nil)),
		inBothOrders("snapshot", "MySQL to Kafka, snapshot of "+rows+" rows", "snapshot/ours", "snapshot/tuned", atLeast(3)),
		of("backlog", versus("MySQL to Kafka, backlog of "+rows+" updates", rowRate, "backlog/ours-capture", "backlog/tuned-capture", atLeast(3))),
		of("debezium-defaults",
			versus("MySQL to Kafka, snapshot of "+rows+" rows", rowRate, "snapshot/ours", "snapshot/default", nil),
			versus("MySQL to Kafka, backlog of "+rows+" updates", rowRate, "backlog/ours-capture", "backlog/default-capture", nil)),
		of("catch-up", versus(catchUp+"distinct rows, in process", rowRate, "backlog/ours", "backlog/ceiling", atLeast(0.7))),
		of("catch-up-kafka", versus(catchUp+"distinct rows, through Kafka", rowRate, "backlog/ours-kafka", "backlog/ceiling", atLeast(0.7))),
		of("hot", versus(catchUp+count(o.HotRows)+" hot rows, through Kafka", rowRate, "hot/ours-kafka", "hot/tuned", atLeast(10))),
		latency(100),
		latency(1000),
		of("latency-rebuild",
			versus("Commit to GET in a rebuild, p99 at 100 commits/s", p99, "rebuild/100", "", atMost(1000)),
			versus("Commit to GET in a rebuild, p99 at 1,000 commits/s", p99, "rebuild/1000", "", atMost(1000))),
		of("footprint",
			versus("Own CPU a row, snapshot to Kafka", cpuPerRow, "snapshot/ours", "snapshot/tuned", atMost(0.2)),
			versus("Own CPU a row, backlog to Kafka", cpuPerRow, "backlog/ours-capture", "backlog/tuned-capture", atMost(0.2)),
			versus("Peak memory, snapshot to Kafka", peakMemory, "snapshot/ours", "snapshot/tuned", atMost(0.125)),
			versus("Peak memory, backlog to Kafka", peakMemory, "backlog/ours-capture", "backlog/tuned-capture", atMost(0.125))),
		of("memory",
			versus("Peak memory, flat load in process", peakMemory, "load/ours", "", atMost(128)),
			versus("Peak memory, flat load through Kafka", peakMemory, "load/ours-kafka", "", atMost(128))),
		of("scale-capture",
			versus(scale+" to Kafka, peak memory", peakMemory, "snapshot/ours-large", "snapshot/ours", atMost(1.1)),
			versus(scale+" to Kafka, own CPU a row", cpuPerRow, "snapshot/ours-large", "snapshot/ours", atMost(1.2)),
			versus(scale+" to Kafka, elapsed time a row", timePerRow, "snapshot/ours-large", "snapshot/ours", nil)),
		of("scale",
			versus(scale+", peak memory", peakMemory, "load/ours-large", "load/ours", atMost(1.1)),
			versus(scale+", own CPU a row", cpuPerRow, "load/ours-large", "load/ours", atMost(1.2)),
			versus(scale+", elapsed time a row", timePerRow, "load/ours-large", "load/ours", nil)),
		of("mysql-backlog",
			versus("MySQL's CPU for 1,000 changes of a backlog", mysqlCPU, "backlog/ours-capture", "backlog/tuned-capture", nil),
			versus("MySQL's queries for 1,000 changes of a backlog", queries, "backlog/ours-capture", "backlog/tuned-capture", nil)),
		of("mysql-live",
			live("MySQL's added CPU for 1,000 changes at 1,000 commits/s", mysqlCPU),
			live("MySQL's added queries for 1,000 changes at 1,000 commits/s", queries)),
		of("writer",
			versus("A writer's throughput with Tidemark", commitRate, "writer/ours", "writer/alone", nil),
			versus("A writer's throughput with Tidemark", commitRate, "writer/ours", "writer/tuned", nil)),
		of("verify", versus("Verify of "+rows+" flat rows", rowRate, "verify/ours", "", nil)),
		of("sinks",
			versus("First load with 2 sinks", rowRate, "sinks/2", "sinks/1", nil),
			versus("First load with 3 sinks", rowRate, "sinks/3", "sinks/1", nil),
			versus("The busiest sink's share of the CPU of 2", busiestSink, "sinks/2", "", nil),
			versus("The busiest sink's share of the CPU of 3", busiestSink, "sinks/3", "", nil)),
	}
	if o.other == "" {
		return all
	}
	return append(all, of("other",
		versus("First load of "+rows+" flat rows, in process", rowRate, "load/ours", "load/other", nil),
		versus("First load of "+rows+" joined documents", rowRate, "joined/ours", "joined/other", nil)))
}

// referenceName says in the table what a trial's contender is.
func referenceName(trial string) string {
	if trial == "joined/ours" {
		return "includes"
	}
	_, contender, _ := strings.Cut(strings.TrimSuffix(trial, "-capture"), "/")
	return map[string]string{
		"ceiling": "ceiling", "tuned": "tuned Debezium", "default": "default Debezium",
		"alone": "writer alone", "ours": "smaller table", "1": "1 sink", "one": "one table", "other": "the other build",
	}[contender]
}

func choose(o options, names string) ([]scenario, error) {
	all := scenarios(o)
	if names == "all" {
		return all, nil
	}
	var chosen []scenario
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(all, func(s scenario) bool { return s.name == strings.TrimSpace(name) })
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; see -list", name)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func (s scenario) trials() []string {
	var names []string
	for _, c := range s.comparisons {
		for _, name := range []string{c.ours, c.reference, c.baseline} {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (c comparison) evaluate(samples map[string][]sample) row {
	figure := func(trial string) float64 {
		if c.baseline == "" {
			return c.metric.median(samples[trial])
		}
		return c.metric.median(samples[trial]) - c.metric.median(samples[c.baseline])
	}
	r := row{Work: c.work, Unit: c.metric.unit, Ours: finite(figure(c.ours)), Target: c.target}
	if c.reference != "" {
		r.Against, r.Reference = referenceName(c.reference), finite(figure(c.reference))
		if figure(c.reference) > 0 {
			r.Ratio = finite(figure(c.ours) / figure(c.reference))
		}
	}
	for _, trial := range []string{c.ours, c.reference} {
		for _, s := range samples[trial] {
			if note := trial + ": " + s.Caveat; s.Caveat != "" && !slices.Contains(r.Caveats, note) {
				r.Caveats = append(r.Caveats, note)
			}
		}
	}
	return r
}

func (m metric) median(samples []sample) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = m.of(s)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func finite(x float64) *float64 {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return nil
	}
	return &x
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
