package config

import (
	"os"
	"regexp"
	"strings"
)

// piece is a run of a scalar's text: as written, or from one variable.
type piece struct {
	text     string
	variable bool
	// name is the variable's.
	name string
}

var reference = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}`)

// pieces expands a scalar's variables. That happens after parsing, and only
// once, so nothing that a variable holds can be taken for syntax.
func (v *value) pieces() (pieces []piece) {
	if v.kind == list || v.kind == mapping {
		v.fail("expected a single value here; put one that starts with [ or { in quotes")
	}
	for rest := v.written; ; {
		at := strings.Index(rest, "${")
		if at < 0 {
			return append(pieces, piece{text: rest})
		}
		if at > 0 && rest[at-1] == '$' {
			pieces, rest = append(pieces, piece{text: rest[:at] + "{"}), rest[at+2:]
			continue
		}
		parts := reference.FindStringSubmatch(rest[at:])
		if parts == nil {
			v.fail("a variable is written ${NAME} or ${NAME:-default}; write $${ for the characters ${")
			return nil
		}
		text, set := os.LookupEnv(parts[1])
		if fallback, has := strings.CutPrefix(parts[2], ":-"); has && text == "" {
			text = fallback
		} else if !set {
			v.fail("the environment variable %s is not set; set it, or write ${%[1]s:-default}", parts[1])
			return nil
		}
		pieces, rest = append(pieces, piece{text: rest[:at]}, piece{text, true, parts[1]}), rest[at+len(parts[0]):]
	}
}

// sql returns a scalar with a reference in place of each variable's value, which may be a secret.
func (v *value) sql() string {
	var text strings.Builder
	for _, piece := range v.pieces() {
		if piece.variable && strings.TrimSpace(piece.text) != "" {
			var err error
			if piece.text, err = v.file.variables.Reference(piece.name, piece.text); err != nil {
				v.fail("%v", err)
			}
		}
		text.WriteString(piece.text)
	}
	return v.fillSQL(strings.TrimSpace(text.String()))
}

func (v *value) requiredSQL(what string) string {
	v.required(what)
	return v.sql()
}
