package report

import (
	"cmp"
	"slices"
)

// Scenario is a group of rows that can be asked for by name.
type Scenario struct {
	Name string
	// Groups are further names, each of which asks for several scenarios.
	Groups []string
	// ByName keeps it out of a plain run.
	ByName      bool
	repeats     repeats
	comparisons []comparison
}

// repeats says how many rounds a scenario takes.
type repeats int

const (
	byRuns repeats = iota
	byLoadRuns
	once
)

// Rounds is how many turns each of the scenario's trials is to take.
func (s Scenario) Rounds(o Options) int {
	switch s.repeats {
	case byLoadRuns:
		return cmp.Or(o.LoadRounds, o.Rounds)
	case once:
		return 1
	default:
		return o.Rounds
	}
}

// section is the table that a row stands in.
type section int

const (
	speed section = iota
	latency
	footprint
	costToMySQL
	everyday
	largeSizes
	readerLimit
)

// comparison describes one row of a table.
type comparison struct {
	section section
	work    string
	metric  metric
	// ours and reference name trials, and against says what the second is. A row may have no reference.
	ours, reference, against string
}

// Scenarios lists them all. The options change only the wording of their rows.
func Scenarios(o Options) []Scenario {
	const ceiling, debezium, oneTable = "ceiling", "Debezium", "one table"
	rows, large, joined := Count(o.Rows), Count(o.LargeRows), Count(o.JoinedRows())
	tenth := Count(o.TenthRows()) + " rows"
	return slices.Concat([]Scenario{
		{Name: "load", repeats: byLoadRuns, comparisons: []comparison{
			{speed, "First load of " + rows + " flat rows, in process", rate, "load/ours", "load/ceiling", ceiling},
			{speed, "First load of " + rows + " flat rows, through Kafka", rate, "load/ours-kafka", "load/ceiling", ceiling},
			{footprint, "Peak memory, flat load in process", peakMemory, "load/ours", "", ""},
			{footprint, "Peak memory, flat load through Kafka", peakMemory, "load/ours-kafka", "", ""},
			{costToMySQL, "MySQL's CPU a row, flat load", mysqlCPU, "load/ours", "", ""},
		}},
		{Name: "pinned", ByName: true, repeats: byLoadRuns, comparisons: []comparison{
			{speed, "First load of " + rows + " flat rows, the index on its own core", rate, "pinned/ours", "pinned/ceiling", ceiling},
			{footprint, "Use of the index's own core, flat load", indexBusy, "pinned/ours", "pinned/ceiling", ceiling},
		}},
		{Name: "verify", comparisons: []comparison{
			{speed, "`verify` of " + rows + " flat rows", rate, "load/verify", "load/ours", "first load"},
		}},
		{Name: "shards", comparisons: []comparison{
			{speed, "First load of " + rows + " flat rows from 1,024 shards", rate, "load/shards", "load/ours", oneTable},
			{footprint, "Peak memory, 1,024 shards", peakMemory, "load/shards", "load/ours", oneTable},
			{footprint, "Stored state, 1,024 shards", stateSize, "load/shards", "load/ours", oneTable},
			{footprint, "`run --once` with nothing to do, 1,024 shards", restartTime, "load/shards", "load/ours", oneTable},
			{costToMySQL, "Connections, 1,024 shards", connections, "load/shards", "load/ours", oneTable},
		}},
		{Name: "joined", comparisons: []comparison{
			{speed, "First load of " + joined + " joined documents, by includes", rate, "joined/ours", "joined/ceiling", ceiling},
		}},
		{Name: "statement", comparisons: []comparison{
			{speed, "First load of " + joined + " joined documents, by a statement", rate, "joined/statement", "joined/ours", "includes"},
			{costToMySQL, "MySQL's CPU a joined document, by a statement", mysqlCPU, "joined/statement", "joined/ours", "includes"},
		}},
		{Name: "catch-up", comparisons: []comparison{
			{speed, "Catch-up of " + rows + " updates to distinct rows, in process", rate, "backlog/ours", "backlog/ceiling", ceiling},
		}},
		{Name: "catch-up-kafka", ByName: true, comparisons: []comparison{
			{speed, "Catch-up of " + rows + " updates to distinct rows, through Kafka", rate, "backlog/ours-kafka", "backlog/ceiling", ceiling},
		}},
		{Name: "hot", comparisons: []comparison{
			{speed, "Catch-up of " + rows + " updates to " + Count(o.HotRows()) + " hot rows, through Kafka", rate, "hot/ours", "hot/debezium", debezium},
		}},
		{Name: "snapshot", comparisons: []comparison{
			{speed, "MySQL to Kafka, snapshot of " + large + " rows", rate, "snapshot/ours", "snapshot/debezium", debezium},
			{footprint, "Peak memory, snapshot to Kafka", peakMemory, "snapshot/ours", "snapshot/debezium", debezium},
			{footprint, "Own CPU a row, snapshot to Kafka", ownCPU, "snapshot/ours", "snapshot/debezium", debezium},
			{costToMySQL, "MySQL's CPU a row, snapshot to Kafka", mysqlCPU, "snapshot/ours", "snapshot/debezium", debezium},
		}},
		{Name: "backlog", comparisons: []comparison{
			{speed, "MySQL to Kafka, backlog of " + rows + " updates", rate, "backlog/capture", "backlog/debezium", debezium},
			{footprint, "Peak memory, backlog to Kafka", peakMemory, "backlog/capture", "backlog/debezium", debezium},
			{footprint, "Own CPU a change, backlog to Kafka", ownCPU, "backlog/capture", "backlog/debezium", debezium},
			{costToMySQL, "MySQL's CPU a change, backlog to Kafka", mysqlCPU, "backlog/capture", "backlog/debezium", debezium},
			{costToMySQL, "Queries for 1,000 changes of a backlog", queries, "backlog/capture", "", ""},
		}},
		{Name: "memory", comparisons: []comparison{
			{footprint, "Peak memory, snapshot of " + large + " rows to Kafka", peakMemory, "snapshot/ours", "snapshot/tenth", tenth},
		}},
		{Name: "scale", ByName: true, comparisons: []comparison{
			{speed, "First load of " + large + " flat rows", rate, "scale/ours", "scale/tenth", tenth},
			{footprint, "Peak memory, first load of " + large + " flat rows", peakMemory, "scale/ours", "scale/tenth", tenth},
		}},
		{Name: "latency-100", comparisons: []comparison{
			{latency, "Commit to GET at 100 commits/s", p99, "latency-100/ours", "latency-100/debezium", debezium},
		}},
		{Name: "latency-1000", comparisons: []comparison{
			{latency, "Commit to GET at 1,000 commits/s", p99, "latency-1000/ours", "latency-1000/debezium", debezium},
			{costToMySQL, "Queries for 1,000 changes at 1,000 commits/s", addedQueries, "latency-1000/ours", "", ""},
		}},
		{Name: "rebuild", comparisons: []comparison{
			{latency, "Commit to GET at 100 commits/s, during a rebuild", p99, "latency-100/rebuild", "latency-100/ours", "no rebuild"},
		}},
		{Name: "site", ByName: true, comparisons: []comparison{
			{everyday, "Content site", p99, "site/ours", "site/tenth", tenth},
		}},
		{Name: "shop", ByName: true, comparisons: []comparison{
			{everyday, "Attribute-value shop", p99, "shop/ours", "shop/tenth", tenth},
		}},
		{Name: "embedded-load", ByName: true, comparisons: []comparison{
			{speed, "First load of " + rows + " flat rows with vectors", rate, "embedded/ours", "embedded/ceiling", ceiling},
			{footprint, "Peak memory, load with vectors", peakMemory, "embedded/ours", "", ""},
		}},
		{Name: "embedded-prices", ByName: true, comparisons: []comparison{
			{speed, "Catch-up of " + rows + " new prices, with vectors", rate, "prices/ours", "prices/plain", "no vectors"},
			{footprint, "Own CPU a new price, with vectors", ownCPU, "prices/ours", "prices/plain", "no vectors"},
			{footprint, "The index's CPU a new price, with vectors", searchCPU, "prices/ours", "prices/plain", "no vectors"},
			{footprint, "Texts embedded for 1,000 changes, of which 10 are of text", textsEmbedded, "prices/texts", "", ""},
		}},
		{Name: "embedded-outage", ByName: true, comparisons: []comparison{
			{footprint, "Peak memory, " + rows + " documents waiting for the model", peakMemory, "outage/ours", "outage/quarter", Count(o.Rows/4) + " documents"},
		}},
		{Name: "writer", ByName: true, comparisons: []comparison{
			{costToMySQL, "Commits of a writer at full speed, beside Tidemark", rate, "writer/ours", "writer/alone", "alone"},
			{costToMySQL, "Commits of a writer at full speed, beside Debezium", rate, "writer/debezium", "writer/alone", "alone"},
		}},
		{Name: "other", ByName: true, comparisons: []comparison{
			{speed, "First load of " + rows + " flat rows, in process", rate, "load/ours", "load/other", "the other build"},
			{speed, "First load of " + joined + " joined documents, by includes", rate, "joined/ours", "joined/other", "the other build"},
		}},
	}, backgroundScenarios(), sizingScenarios())
}

// Trials names what the scenario needs measured.
func (s Scenario) Trials() []string {
	var names []string
	for _, c := range s.comparisons {
		for _, name := range []string{c.ours, c.reference} {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
