package migrate

import (
	"os"
	"regexp"
	"strings"
)

var (
	logstashVariable = regexp.MustCompile(`\$\{(?:([A-Za-z_.][\w.]*)(:[^}]*)?\})?`)
	ownVariable      = regexp.MustCompile(`\$\$\{|\$\{(\w+)(:-[^{}]*)?\}`)
)

// reformat writes Logstash's ${NAME:default} as a configuration does.
func reformat(text string) string {
	return logstashVariable.ReplaceAllStringFunc(text, func(match string) string {
		parts := logstashVariable.FindStringSubmatch(match)
		if parts[1] == "" {
			return literally(match)
		}
		return "${" + strings.ReplaceAll(parts[1], ".", "_") + strings.Replace(parts[2], ":", ":-", 1) + "}"
	})
}

// literally keeps text from being taken for a variable.
func literally(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// Expand gives variables their values, from known or the environment. unset names one that has none.
func Expand(text string, known map[string]string) (expanded, unset string) {
	expanded = ownVariable.ReplaceAllStringFunc(text, func(match string) string {
		parts := ownVariable.FindStringSubmatch(match)
		if parts[1] == "" {
			return "${"
		}
		value, set := known[parts[1]]
		if !set {
			value, set = os.LookupEnv(parts[1])
		}
		if fallback, has := strings.CutPrefix(parts[2], ":-"); has && value == "" {
			return fallback
		} else if !set {
			unset = parts[1]
		}
		return value
	})
	return expanded, unset
}

// ValuesIn returns the value that Expand gives each variable in text, by name.
func ValuesIn(text string, known map[string]string) map[string]string {
	values := map[string]string{}
	for _, parts := range ownVariable.FindAllStringSubmatch(text, -1) {
		if parts[1] != "" {
			values[parts[1]], _ = Expand(parts[0], known)
		}
	}
	return values
}

// Literal quotes text for SQL.
func Literal(text string) string {
	return "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
}
