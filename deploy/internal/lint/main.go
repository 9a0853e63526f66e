// Command lint checks a Dockerfile with BuildKit's own parser and rules, or a
// dashboard against Grafana's own schema. It is a module of its own, to keep both
// out of the product's dependencies.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

var checks = map[string]func([]byte) error{"dockerfile": checkDockerfile, "dashboard": checkDashboard}

func main() {
	if len(os.Args) != 3 || checks[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: lint dockerfile|dashboard FILE")
		os.Exit(2)
	}
	text, err := os.ReadFile(os.Args[2])
	if err == nil {
		err = checks[os.Args[1]](text)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[2], err)
		os.Exit(1)
	}
}

var numericNonRoot = regexp.MustCompile(`^[1-9][0-9]*(:[1-9][0-9]*)?$`)

func checkDockerfile(text []byte) error {
	file, err := parser.Parse(bytes.NewReader(text))
	if err != nil {
		return err
	}
	var findings []error
	rules := linter.New(&linter.Config{Warn: func(rule, _, _, message string, _ []parser.Range) {
		findings = append(findings, fmt.Errorf("%s: %s", rule, message))
	}})
	stages, _, err := instructions.Parse(file.AST, rules)
	if err != nil {
		return err
	}
	if len(stages) == 0 {
		return errors.New("there is no FROM")
	}
	user := "root"
	for _, command := range stages[len(stages)-1].Commands {
		if command, ok := command.(*instructions.UserCommand); ok {
			user = command.User
		}
	}
	if !numericNonRoot.MatchString(user) {
		findings = append(findings, fmt.Errorf("the image runs as %s, but runAsNonRoot needs a number above 0", user))
	}
	return errors.Join(findings...)
}

func checkDashboard(text []byte) error {
	var board dashboard.Dashboard //nolint:staticcheck // the classic format is the one that every Grafana imports
	findings := []error{unlessEmpty(board.UnmarshalJSONStrict(text)), unlessEmpty(board.Validate())}

	// A dashboard's schema takes any query, since each data source has its own.
	var raw struct {
		Panels []struct{ Targets []json.RawMessage }
	}
	findings = append(findings, json.Unmarshal(text, &raw))
	for _, panel := range raw.Panels {
		for _, target := range panel.Targets {
			findings = append(findings, unlessEmpty(new(prometheus.Dataquery).UnmarshalJSONStrict(target)))
		}
	}
	return errors.Join(findings...)
}

// unlessEmpty is needed because the SDK can report success as an empty list of errors.
func unlessEmpty(err error) error {
	if list, ok := errors.AsType[cog.BuildErrors](err); ok && len(list) == 0 {
		return nil
	}
	return err
}
