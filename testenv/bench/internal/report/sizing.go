package report

import (
	"math"
	"slices"
	"strings"
)

// largeWork is what the scenario large does at each size.
var largeWork = []struct {
	scenario, name string
	// time is what the sizes are compared by.
	time metric
}{
	{"large-load", "First load", timeForRow},
	{"large-rebuild", "Rebuild", timeForRow},
	{"large-verify", "`verify --repair`", timeForRow},
	{"large-fanout", "Fan-out to a tenth", timeForRow},
	{"large-steady", "Steady writes", metric{unit: " ms lag", of: func(t Turn) float64 { return t.P50 }}},
}

var timeForRow = metric{unit: " µs", of: func(t Turn) float64 { return 1e6 * t.Seconds / float64(t.Rows) }}

// sizingScenarios has one for each piece of work at each size, since those may take an hour each.
func sizingScenarios() []Scenario {
	scenarios := []Scenario{{Name: "reader", ByName: true, comparisons: []comparison{
		{readerLimit, "Transactions of other tables, skipped", rate, "reader/unrelated", "", ""},
		{readerLimit, "Row changes of a followed table, decoded", rate, "reader/related", "", ""},
	}}}
	for _, work := range largeWork {
		for _, size := range []string{"/tenth", "/ours"} {
			trial := work.scenario + size
			scenarios = append(scenarios, Scenario{
				Name: trial, Groups: []string{"large", work.scenario, "large" + size}, ByName: true, repeats: once,
				comparisons: []comparison{{largeSizes, work.name, work.time, trial, "", ""}},
			})
		}
	}
	return scenarios
}

// sizing is the tables of the scenarios large and reader, as far as they have results.
func (r Results) sizing(rows []row) string {
	tables := []string{r.largeTable(rows), readerTable(rows)}
	return strings.Join(slices.DeleteFunc(tables, func(table string) bool { return table == "" }), "\n")
}

func (r Results) largeTable(rows []row) string {
	var body string
	for _, work := range largeWork {
		tenth, tenthTurns := first(rows, work.scenario+"/tenth")
		ours, ourTurns := first(rows, work.scenario+"/ours")
		if len(tenthTurns) > 0 {
			body += largeLine(tenth, r.Runs[tenth.run].Options.TenthRows(), "", "")
		}
		if len(ourTurns) == 0 {
			continue
		}
		options := r.Runs[ours.run].Options
		var timeRatio, memoryRatio string
		if len(tenthTurns) > 0 && r.Runs[tenth.run].Options.LargeRows == options.LargeRows {
			timeRatio = number(divide(ours.figure(), tenth.figure()))
			memoryRatio = number(divide(peakMemory.median(ourTurns), peakMemory.median(tenthTurns)))
			if ours.run != tenth.run {
				timeRatio += " (two runs)"
			}
		}
		body += largeLine(ours, options.LargeRows, timeRatio, memoryRatio)
	}
	if body == "" {
		return ""
	}
	return heading("Work", "Documents", "Length", "For a document", "Ratio", "CPU µs: Tidemark; MySQL; index", "Peak memory", "Ratio") + body
}

func largeLine(r row, documents int, timeRatio, memoryRatio string) string {
	turn := r.ourTurns[0]
	length := number(turn.Seconds) + " s"
	if turn.Seconds >= 120 {
		length = number(math.Round(turn.Seconds/6)/10) + " min"
	}
	cpu := []string{number(ownCPU.of(turn)), number(mysqlCPU.of(turn)), number(searchCPU.of(turn))}
	return line(r.work+shortfall(r.ourTurns), Count(documents), length, r.metric.text(r.figure()), timeRatio,
		strings.Join(cpu, "; "), peakMemory.text(peakMemory.of(turn)), memoryRatio)
}

func readerTable(rows []row) string {
	var body string
	for _, r := range rows {
		if r.section == readerLimit {
			body += line(r.work, r.metric.text(r.figure()), ownCPU.text(ownCPU.median(r.ourTurns)), mysqlCPU.text(mysqlCPU.median(r.ourTurns)))
		}
	}
	if body == "" {
		return ""
	}
	return heading("Reading one server's binlog", "Rate", "Tidemark's CPU for each", "MySQL's") + body
}
