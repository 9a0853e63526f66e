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
	// Fix is the statement or setting that fixes it.
	Fix string `json:"fix,omitempty"`
	// Retry is set on an Unchecked finding that a passing fault caused.
	Retry bool `json:"retry,omitempty"`
	// Tolerated is set on a Problem that does not stop a start, because a run waits
	// it out or judges it for itself.
	Tolerated bool `json:"-"`
}

// NewFinding returns the Finding with these fields.
func NewFinding(severity Severity, subject, seen, fix string) Finding {
	return Finding{Severity: severity, Subject: subject, Seen: seen, Fix: fix}
}

// Tolerate sets Tolerated on the problems among the findings, and returns them all.
func Tolerate(findings ...Finding) []Finding {
	for i := range findings {
		findings[i].Tolerated = findings[i].Severity == Problem
	}
	return findings
}

func (f Finding) String() string { return strings.TrimSuffix(f.Subject+": "+f.Seen+"; "+f.Fix, "; ") }

// Finding shows the mistake as the result of a check.
func (e *ConfigError) Finding() Finding {
	if e.Fix == "" {
		return Finding{Severity: Problem, Subject: e.Key, Seen: e.Problem, Fix: "correct " + e.Key + " in the configuration"}
	}
	return Finding{Severity: Problem, Subject: e.Key, Seen: strings.TrimSuffix(e.Problem, "; "+e.Fix), Fix: e.Fix}
}
