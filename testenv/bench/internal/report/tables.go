package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Tables is all that the results hold, as Markdown.
func (r Results) Tables() string {
	rows := r.rows()
	parts := []string{r.conditions(rows), table(rows, speed), table(rows, latency), r.everydayTable(rows), table(rows, footprint), table(rows, costToMySQL), cpuTable(rows), r.sizing(rows)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n")
}

func heading(cells ...string) string {
	return line(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}
func line(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

// table is one section's rows.
func table(rows []row, of section) string {
	var body string
	for _, r := range rows {
		if r.section != of {
			continue
		}
		var reference, ratio string
		if r.reference != "" {
			reference = r.metric.text(r.referenceFigure()) + ", " + r.against
		}
		if !math.IsNaN(r.ratio()) {
			ratio = number(r.ratio())
		}
		body += line(r.work+shortfall(slices.Concat(r.ourTurns, r.referenceTurns)), r.metric.text(r.figure()), reference, ratio, r.spread())
	}
	if body == "" {
		return ""
	}
	title := map[section]string{speed: "Work", latency: "99th percentile", footprint: "Cost", costToMySQL: "Cost to MySQL"}[of]
	return heading(title, "Tidemark", "Reference", "Ratio", "By round") + body
}

// shortfall qualifies a row's name if any of its turns did less work than the name says. It quotes the worst.
func shortfall(turns []Turn) string {
	short := slices.DeleteFunc(slices.Clone(turns), func(t Turn) bool { return t.Caveat == "" })
	if len(short) == 0 {
		return ""
	}
	least := slices.MinFunc(short, func(a, b Turn) int { return cmp.Compare(a.Rows, b.Rows) })
	return " (at worst, " + least.Caveat + ")"
}

// conditions says what each run was measured on.
func (r Results) conditions(rows []row) string {
	var paragraphs []string
	shown := map[string]string{}
	// ifChanged leaves out a line that the earlier tables have said.
	ifChanged := func(name, value string) string {
		if shown[name] == value {
			return ""
		}
		shown[name] = value
		return line(name, value)
	}
	for n, run := range r.Runs {
		var names []string
		s, o := run.Setup, run.Options
		for _, scenario := range Scenarios(o) {
			if !slices.ContainsFunc(rows, func(r row) bool { return r.run == n && r.scenario == scenario.Name }) {
				continue
			}
			name := "`" + scenario.Name + "`"
			if rounds := run.roundsOf(scenario); rounds < scenario.Rounds(o) {
				name += fmt.Sprintf(" (only %d of the rounds)", rounds)
			}
			names = append(names, name)
		}
		if len(names) == 0 {
			continue
		}
		flags := fmt.Sprintf("-rows %d -large-rows %d -runs %d -seconds %d -transaction-rows %d", o.Rows, o.LargeRows, o.Rounds, o.Seconds, o.TransactionRows)
		if o.LoadRounds != 0 && o.LoadRounds != o.Rounds {
			flags += fmt.Sprintf(" -load-runs %d", o.LoadRounds)
		}
		if o.FullVerify {
			flags += " -full-verify"
		}
		if o.ConfigExtra != "" {
			flags += fmt.Sprintf(" -config-extra %q", o.ConfigExtra)
		}
		if o.CeilingSettings != "" {
			flags += fmt.Sprintf(" -ceiling-settings %q", o.CeilingSettings)
		}
		paragraphs = append(paragraphs, heading("Run of", run.Time.Format(time.DateOnly))+
			ifChanged("Machine", s.Hardware)+
			ifChanged("Build", s.Tidemark)+
			ifChanged("Servers", strings.Join([]string{s.MySQL, s.Kafka, s.Search, s.Debezium}, "; "))+
			line("Flags", "`"+flags+"`")+
			line("Scenarios", strings.Join(names, ", ")))
	}
	return strings.Join(paragraphs, "\n")
}

// cpuTable splits the CPU for a row between the processes.
func cpuTable(rows []row) string {
	var body string
	for _, work := range []struct {
		name, trial, ceiling string
		kafka                bool
	}{
		{"Flat load, in process", "load/ours", "load/ceiling", false},
		{"Flat load, through Kafka", "load/ours-kafka", "load/ceiling", true},
		{"Joined load, by includes", "joined/ours", "joined/ceiling", false},
		{"Joined load, by a statement", "joined/statement", "joined/ceiling", false},
		{"Catch-up on distinct rows", "backlog/ours", "backlog/ceiling", false},
		{"`verify`", "load/verify", "", false},
	} {
		_, turns := first(rows, work.trial)
		if len(turns) == 0 {
			continue
		}
		var kafka, ceiling string
		if work.kafka {
			kafka = number(kafkaCPU.median(turns))
		}
		if work.ceiling != "" {
			ceiling = number(medianOf(rows, work.ceiling, searchCPU))
		}
		body += line(work.name, number(ownCPU.median(turns)), number(mysqlCPU.median(turns)), kafka, number(searchCPU.median(turns)), ceiling)
	}
	if body == "" {
		return ""
	}
	return heading("CPU µs a row", "Tidemark", "MySQL", "Kafka", "Index", "Index, for the ceiling") + body
}

// headline is the README's few figures.
func headline(rows []row) string {
	text := heading("Work", "Tidemark", "Compared with")
	for _, work := range []struct{ name, trial, against string }{
		{"First load of a table", "load/ours", "what the index takes from ready-made requests"},
		{"Snapshot into Kafka", "snapshot/ours", "tuned Debezium's speed"},
		{"Catch-up on hot rows", "hot/ours", "tuned Debezium's speed"},
		{"Commit to GET at 100 commits/s, p99", "latency-100/ours", "tuned Debezium's delay"},
	} {
		r, _ := first(rows, work.trial)
		text += line(work.name, r.metric.text(r.figure()), number(r.ratio())+" times "+work.against)
	}
	return text + line("Peak memory in that first load", peakMemory.text(medianOf(rows, "load/ours", peakMemory)), "")
}
