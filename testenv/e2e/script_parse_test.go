package e2e

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

// step is one command of a script, with the indented lines under it as its body.
type step struct {
	line int
	name string
	args []string
	body string
}

var word = regexp.MustCompile(`^(?:'([^']*)'|([^\s']\S*))(?:\s+|$)`)

func parseScript(text string) ([]step, error) {
	var steps []step
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		if bodyLine, ok := strings.CutPrefix(line, "  "); ok && len(steps) > 0 {
			steps[len(steps)-1].body += bodyLine + "\n"
			continue
		}
		var words []string
		for line != "" {
			match := word.FindStringSubmatch(line)
			if match == nil {
				return nil, fmt.Errorf("%d: stray indentation or quote at %q", i+1, line)
			}
			words, line = append(words, match[1]+match[2]), line[len(match[0]):]
		}
		steps = append(steps, step{line: i + 1, name: words[0], args: words[1:]})
	}
	if len(steps) == 0 {
		return nil, errors.New("1: no commands")
	}
	return steps, nil
}

func TestParseScript(t *testing.T) {
	got, err := parseScript("# why\nsql other\n  SELECT\n\n    1\nstdout 'two words' ''\n")
	want := []step{
		{line: 2, name: "sql", args: []string{"other"}, body: "SELECT\n  1\n"},
		{line: 6, name: "stdout", args: []string{"two words", ""}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for _, bad := range []string{"", "  body first", "sql\n\tSELECT 1", "stdout 'open"} {
		if _, err := parseScript(bad); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}
