package model

import "strings"

// Severity says what a Finding means for a run.
type Severity string

// The severities.
const (
	// Passed: the check ran and found nothing wrong.
	Passed Severity = "ok"
	// Warning: Tidemark works, but is slower or recovers later than it could.
	Warning Severity = "warning"
	// Problem: Tidemark cannot do its job until this is fixed.
	Problem Severity = "error"
	// Unchecked: the check could not run.
	Unchecked Severity = "unchecked"
)

// Finding is the result of one check of a server or the configuration.
type Finding struct {
	Severity Severity `json:"severity"`
	// Subject is what was checked, such as "mysql grants" or "indexes.products".
	Subject string `json:"subject"`
	Seen    string `json:"seen"`
	// Fix is the statement or setting that mends it.
	Fix string `json:"fix,omitempty"`
	// Retry is set on an Unchecked finding that a passing fault caused.
	Retry bool `json:"retry,omitempty"`
}

func (f Finding) String() string { return strings.TrimSuffix(f.Subject+": "+f.Seen+"; "+f.Fix, "; ") }

// Finding parts the mistake's cause from its fix, which follows a semicolon.
func (e *ConfigError) Finding() Finding {
	seen, fix, _ := strings.Cut(e.Problem, "; ")
	if quotesMySQL := strings.HasPrefix(seen, "MySQL refuses"); fix == "" || quotesMySQL || strings.HasPrefix(fix, "it has:") {
		seen, fix = e.Problem, "correct "+e.Key+" in the configuration"
	}
	return Finding{Severity: Problem, Subject: e.Key, Seen: seen, Fix: fix}
}
