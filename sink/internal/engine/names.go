package engine

import (
	"strings"
	"unicode"
)

// maxNameBytes leaves room under the engine's 255 for a generation's number.
const maxNameBytes = 240

// NameProblem says why name cannot be an alias. Besides what the engine
// refuses, such a name could address several indexes at once.
func NameProblem(name string) string {
	if len(name) > maxNameBytes {
		return "it is too long; shorten it"
	}
	return CharacterProblem(name)
}

// CharacterProblem is NameProblem without the limit on length.
func CharacterProblem(name string) string {
	switch {
	case name == "":
		return "it is empty"
	case name != strings.ToLower(name):
		return "it must be in lower case"
	case strings.ContainsAny(name, `\/*?"<>|,#: `) || strings.ContainsFunc(name, unicode.IsControl):
		return `it must hold no space and none of \ / * ? " < > | , # :`
	case strings.ContainsAny(name[:1], "_-+."):
		return "it must not start with _ - + or ."
	}
	return ""
}
