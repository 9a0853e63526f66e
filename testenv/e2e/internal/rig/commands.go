package rig

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidemark/tidemark/testenv/internal/product"
)

type Finding struct{ Severity, Subject, Seen, Fix string }

// Check requires an exit status, and for each pattern a finding whose
// "severity subject: seen => fix" matches.
func (r *Rig) Check(code int, patterns ...string) []Finding {
	r.Helper()
	result, err := r.CLI.Run(r.Ctx, "check", "--json")
	r.Must(err)
	r.Answered(result, code, "findings")
	var printed struct{ Findings []Finding }
	r.Must(json.Unmarshal([]byte(result.Stdout), &printed))
	var lines []string
	for _, f := range printed.Findings {
		lines = append(lines, f.Severity+" "+f.Subject+": "+f.Seen+" => "+f.Fix)
	}
	r.Shows(strings.Join(lines, "\n"), patterns...)
	return printed.Findings
}

// ApplyFixes runs the fixes that are SQL, just as they were printed.
func (r *Rig) ApplyFixes(findings []Finding) {
	r.Helper()
	statement := regexp.MustCompile(`(GRANT|CREATE INDEX|SET PERSIST|CALL) [^;]*|SET GLOBAL [^,]*`)
	for _, f := range findings {
		if fix := statement.FindString(f.Fix); fix != "" {
			r.Exec(fix)
		}
	}
}

// Initialise runs init as a newcomer would, and saves what it prints.
func (r *Rig) Initialise(mysqlURL, table string) string {
	r.Helper()
	text := r.Tidemark("init", "--mysql", mysqlURL, "--table", table, "--elasticsearch", r.SearchURL).Stdout
	r.SaveConfig(text)
	return text
}

func (r *Rig) Shows(text string, patterns ...string) {
	r.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			r.Errorf("no match for %s in:\n%s", pattern, text)
		}
	}
}

// Launch starts a command that will end by itself.
func (r *Rig) Launch(args ...string) *Daemon {
	r.Helper()
	d := r.Start(args...)
	d.Ending.Store(true)
	return d
}

// Answers requires a command's exit status, and a match in its output or log.
func (r *Rig) Answers(code int, pattern string, args ...string) {
	r.Helper()
	result, err := r.CLI.Run(r.Ctx, args...)
	r.Must(err)
	r.Answered(result, code, pattern)
}

func (r *Rig) Answered(result product.Result, code int, pattern string) {
	r.Helper()
	if output := result.Stdout + result.Stderr; result.ExitCode != code || !regexp.MustCompile(pattern).MatchString(output) {
		r.Failf("exit status %d, want %d and a match for %s in:\n%s", result.ExitCode, code, pattern, Abridge(output))
	}
}

// EndsWith is answers for a command that was launched.
func (d *Daemon) EndsWith(code int, pattern string) product.Result {
	d.R.Helper()
	result, err := d.Wait(d.R.Ctx)
	d.R.Must(err)
	d.R.Answered(result, code, pattern)
	return result
}
