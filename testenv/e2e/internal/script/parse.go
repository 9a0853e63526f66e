package script

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Step is one command of a script, with the indented lines under it as its body.
type Step struct {
	line int
	name string
	Args []string
	Body string
}

var word = regexp.MustCompile(`^(?:'([^']*)'|([^\s']\S*))(?:\s+|$)`)

func parseScript(text string) ([]Step, error) {
	var steps []Step
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" || line[0] == '#' {
			continue
		}
		if bodyLine, ok := strings.CutPrefix(line, "  "); ok && len(steps) > 0 {
			steps[len(steps)-1].Body += bodyLine + "\n"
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
		steps = append(steps, Step{line: i + 1, name: words[0], Args: words[1:]})
	}
	if len(steps) == 0 {
		return nil, errors.New("1: no commands")
	}
	return steps, nil
}
