//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
	"github.com/tidemark/tidemark/testenv/internal/search"
)

var (
	helpCommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	helpFlag     = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)
	metricType   = regexp.MustCompile(`(?m)^# TYPE (tidemark_.*)$`)
	metricSeries = regexp.MustCompile(`(?m)^(tidemark_\w+)\{(.*)\}`)
	metricLabel  = regexp.MustCompile(`(\w+)="`)
)

// stillOffers requires all of a release's interface. Additions are free.
func stillOffers(r *rig.Rig, released []string, leader *rig.Daemon) {
	r.Helper()
	now := describeInterface(r, leader)
	for _, fact := range released {
		if !slices.Contains(now, fact) {
			r.Errorf("the release had this, and today's build does not: %s", fact)
		}
	}
}

// describeInterface lists what scripts can rely on, one fact a line: commands,
// flags, exit statuses, JSON fields with their types, routes and metrics.
func describeInterface(r *rig.Rig, leader *rig.Daemon) []string {
	facts := describeCommand(r)
	for _, line := range []string{"status", "check", "verify", "failures list", "jobs list"} {
		result, err := r.CLI.Run(r.Ctx, append(strings.Fields(line), "--json")...)
		r.Must(err)
		facts = append(facts, fmt.Sprintf("%s exits with %d", line, result.ExitCode))
		facts = append(facts, describeJSON(r, line+" --json ", []byte(result.Stdout))...)
	}

	leader.UntilAnswers("/v1/history", 200, `"events_per_second": *\d`)
	site := search.Client{URL: leader.Site()}
	for _, path := range []string{
		"/", "/page.css", "/page.js", "/metrics", "/healthz", "/readyz", "/v1/status", "/v1/history", "/v1/failures",
		"/v1/wait?timeout=1m&index=" + r.Alias("items"), "/v1/wait?timeout=never", "/v1/document?id=8&index=" + r.Alias("items"),
	} {
		status, body, err := site.Do(r.Ctx, "GET", path, nil)
		r.Must(err)
		facts = append(facts, fmt.Sprintf("GET %s answers %d", path, status))
		if path == "/metrics" {
			facts = append(facts, describeMetrics(string(body))...)
		} else if json.Valid(body) {
			facts = append(facts, describeJSON(r, "GET "+path+" ", body)...)
		}
	}
	slices.Sort(facts)
	return slices.Compact(facts)
}

// describeCommand reads the help of a command and of all below it.
func describeCommand(r *rig.Rig, path ...string) []string {
	name := strings.Join(append([]string{"tidemark"}, path...), " ")
	help := r.Tidemark(append(slices.Clip(path), "--help")...).Stdout
	facts := []string{name}
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		facts = append(facts, fmt.Sprintf("%s %s (takes a value: %t)", name, flag[2], flag[3] != ""))
		if flag[1] != "" {
			facts = append(facts, fmt.Sprintf("%s %s for %s", name, flag[1], flag[2]))
		}
	}
	listed := helpCommands.FindStringSubmatch(help)
	if len(facts) == 1 || listed == nil && len(path) == 0 {
		r.Failf("cannot read the help of %s:\n%s", name, help)
	}
	if listed != nil {
		for line := range strings.Lines(listed[1]) {
			facts = append(facts, describeCommand(r, append(slices.Clip(path), strings.Fields(line)[0])...)...)
		}
	}
	return facts
}

func describeMetrics(text string) (facts []string) {
	for _, match := range metricType.FindAllStringSubmatch(text, -1) {
		facts = append(facts, "metric "+match[1])
	}
	for _, series := range metricSeries.FindAllStringSubmatch(text, -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(series[2], -1) {
			facts = append(facts, fmt.Sprintf("metric %s has the label %s", series[1], label[1]))
		}
	}
	return facts
}

func describeJSON(r *rig.Rig, source string, text []byte) (facts []string) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case rig.Document:
			for name, field := range value {
				// A job has this note only at the moments when it is held back.
				if name != "waiting" {
					walk(path+"."+name, field)
				}
			}
		case []any:
			for _, element := range value {
				walk(path+"[]", element)
			}
		case nil:
		default:
			facts = append(facts, fmt.Sprintf("%s is a %T", path, value))
		}
	}
	var root any
	if err := json.Unmarshal(text, &root); err != nil {
		r.Failf("%s: %v in %s", source, err, text)
	}
	walk(source, root)
	return facts
}
