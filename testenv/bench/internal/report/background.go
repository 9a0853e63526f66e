package report

import "fmt"

// The users of the scenarios for background work. More would leave two cores no room for a job.
const (
	UsersCommitsPerSecond  = 25
	UsersSearchesPerSecond = 40
)

var searchP99 = metric{unit: " ms", of: func(t Turn) float64 { return t.SearchP99 }}

// backgroundScenarios compare what users wait for beside a job with what they wait for at rest.
func backgroundScenarios() (scenarios []Scenario) {
	const atRest, alone = "at rest", "no users"
	commit := fmt.Sprintf("Commit to GET at %d commits/s", UsersCommitsPerSecond)
	for _, route := range []struct{ name, words string }{{"direct", ", in process"}, {"kafka", ", through Kafka"}} {
		stage := "background-" + route.name
		scenarios = append(scenarios, Scenario{Name: stage, Groups: []string{"background"}, ByName: true, comparisons: []comparison{
			{latency, commit + ", during a rebuild" + route.words, p99, stage + "/rebuild", stage + "/rest", atRest},
			{latency, "Search during a rebuild" + route.words, searchP99, stage + "/rebuild", stage + "/rest", atRest},
			{latency, commit + ", during the audit" + route.words, p99, stage + "/audit", stage + "/rest", atRest},
			{latency, "Search during the audit" + route.words, searchP99, stage + "/audit", stage + "/rest", atRest},
			{speed, "Rebuild beside commits and searches" + route.words, rate, stage + "/rebuild", stage + "/idle", alone},
		}}, Scenario{Name: "searched-" + route.name, Groups: []string{"searched"}, ByName: true, comparisons: []comparison{
			{latency, "Search during a rebuild with no commits" + route.words, searchP99, stage + "/searched-rebuild", stage + "/searched-rest", atRest},
			{speed, "Rebuild beside searches alone" + route.words, rate, stage + "/searched-rebuild", stage + "/idle", alone},
		}})
	}
	return scenarios
}
