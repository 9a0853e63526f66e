//go:build security

package security

import (
	"fmt"
	"net/url"
	"regexp"
	"testing"

	"github.com/tidemark/tidemark/testenv/e2e/internal/rig"
)

var debugLine = regexp.MustCompile(`(?m)^.*level\W+DEBUG.*\n`)

// testRefusals requires that commands name the cause of each mistake, and no secret.
func testRefusals(t *testing.T, v *vault) {
	const (
		wrongCA       = `{tls: {ca_file: "${SECRETS}/other-ca.pem"}}`
		noCertificate = `{tls: {cert_file: null, key_file: null}}`
		stranger      = `{tls: {cert_file: "${SECRETS}/stranger.pem", key_file: "${SECRETS}/stranger.key"}}`
		wrongName     = `{tls: {server_name: other.invalid}}`
		wrongPassword = `{password_file: "${SECRETS}/wrong"}`
	)
	type refusal struct{ name, changes, cause string }
	refusals := []refusal{
		{"mysql/wrong password", "mysql: " + wrongPassword, `Access denied for user 'search'`},
		{"mysql/no TLS", "mysql: {tls: null}", `(?s)Access denied.*mysql\.tls`},
		{"elasticsearch/wrong password", "elasticsearch: " + wrongPassword, `401 Unauthorized.*unable to authenticate user \[search\]`},
		{"elasticsearch/wrong password in the URL", fmt.Sprintf(`elasticsearch: {username: null, password_file: null, url: "https://%s@%s"}`,
			url.UserPassword("search", v.secrets["wrong"]), v.elastic.Addr()), `401 Unauthorized`},
		{"elasticsearch/wrong API key", v.byKey("wrong-key"), `401 Unauthorized: refused ApiKey`},
		{"elasticsearch/wrong encoded API key", v.byKey("wrong-key.encoded"), `401 Unauthorized: refused ApiKey`},
		{"kafka/wrong SCRAM password", "kafka: {sasl: " + wrongPassword + "}", `refuses the login of \\?"all`},
		{"kafka/wrong PLAIN password", `kafka: {sasl: {mechanism: PLAIN, username: capture, password_file: "${SECRETS}/wrong"}}`, `refuses the login of \\?"capture`},
	}
	for _, server := range []string{"mysql", "elasticsearch", "kafka"} {
		refusals = append(refusals,
			refusal{server + "/wrong CA", server + ": " + wrongCA, `certificate signed by unknown authority`},
			refusal{server + "/wrong name", server + ": " + wrongName, `x509.*other\.invalid`},
			refusal{server + "/no certificate", server + ": " + noCertificate, `client certificate.*(\n *fix: .*)?` + server + `\.tls\.cert_file`},
			refusal{server + "/certificate from another CA", server + ": " + stranger, `client certificate.*(\n *fix: .*)?` + server + `\.tls\.cert_file`})
	}
	for _, refusal := range refusals {
		t.Run(refusal.name, func(t *testing.T) {
			t.Parallel()
			v := v.in(t)
			v.with(refusal.changes + "\nlog: {format: json}")
			for _, args := range [][]string{{"check"}, {"run", "--once"}, {"plan"}} {
				result, err := v.CLI.Run(v.Ctx, args...)
				v.Must(err)
				v.clean("the output of "+args[0], result.Stdout+result.Stderr)
				// The cause must reach someone who does not log at debug level.
				output := result.Stdout + debugLine.ReplaceAllString(result.Stderr, "")
				v.Logf("tidemark %s: exit status %d\n%s", args[0], result.ExitCode, output)
				v.matches(output, refusal.cause)
				// MySQL may hang up on a stranger's certificate without a word, as if it were going down.
				if unsaid := refusal.name == "mysql/certificate from another CA" && result.ExitCode == 1; result.ExitCode != 2 && !unsaid {
					v.Errorf("%s: exit status %d, want 2", args[0], result.ExitCode)
				}
			}
			v.with(refusal.changes)
			v.runSays(refusal.cause)
		})
	}
}

// runSays requires the cause in the log of `run`, whether it exits or waits for the server.
func (v *vault) runSays(cause string) {
	v.Helper()
	process, err := v.CLI.Start("run")
	v.Must(err)
	defer func() {
		_ = process.Kill() // it fails if the process has exited
		v.clean("the log of run", process.Log())
	}()
	pattern := regexp.MustCompile(cause)
	v.Until(func() error {
		if log := debugLine.ReplaceAllString(process.Log(), ""); !pattern.MatchString(log) {
			return fmt.Errorf("no match for %s in the log of run:\n%s", cause, rig.Abridge(log))
		}
		return nil
	})
}
