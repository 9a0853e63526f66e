package variables

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
)

// telltaleLength is that from which a piece of a value is hidden wherever it stands. MySQL and
// the parser quote SQL from any place and cut it short, so whole values are not enough.
const telltaleLength = 6

// Hide returns a message about some SQL with ${NAME} in place of the values that the SQL holds.
func (v *Values) Hide(message, sql string) string {
	return hide(message, slices.DeleteFunc(slices.Clone(v.all()), func(known variable) bool { return !strings.Contains(sql, strings.TrimSpace(known.value)) }))
}

// Hider hides the values of one definition.
type Hider struct{ values []variable }

// HiderFor returns the Hider of a definition that has references.
func (v *Values) HiderFor(definition model.Definition) (h Hider) {
	definition.MapSQL(func(_, sql string) string {
		for _, reference := range referencePattern.FindAllString(sql, -1) {
			if known, found := v.find(reference); found {
				h.values = append(h.values, known)
			}
		}
		return sql
	})
	return h
}

// HiderOf returns the Hider of some values, by their variables' names.
func HiderOf(values map[string]string) Hider {
	known := lists.Map(slices.Sorted(maps.Keys(values)), func(name string) variable { return variable{name: name, value: values[name]} })
	return Hider{values: known}
}

// Text returns text with ${NAME} in place of each value.
func (h Hider) Text(text string) string { return hide(text, h.values) }

func longestFirst(values []variable) []variable {
	return slices.SortedStableFunc(slices.Values(values), func(a, b variable) int { return len(b.value) - len(a.value) })
}

func hide(text string, values []variable) string {
	if len(values) == 0 {
		return text
	}
	var hidden strings.Builder
	folded := fold(text)
	values = longestFirst(values)
	for at := 0; at < len(text); {
		length, shown := 0, ""
		for _, known := range values {
			if n := matchAt(folded, at, fold(strings.TrimSpace(known.value))); n > length {
				length, shown = n, "${"+known.name+"}"
			}
		}
		// A message may pass here twice, and the name of a variable may be like its value.
		for _, known := range values {
			if name := "${" + known.name + "}"; strings.HasPrefix(text[at:], name) {
				length, shown = len(name), name
			}
		}
		if length == 0 {
			length, shown = 1, text[at:at+1]
		}
		hidden.WriteString(shown)
		at += length
	}
	return hidden.String()
}

// matchAt returns the length of the piece of value that text has at an offset, or zero if that is too short to tell.
func matchAt(text string, at int, value string) int {
	if len(value) < telltaleLength {
		if end := at + len(value); strings.HasPrefix(text[at:], value) && !inWord(text, at-1) && !inWord(text, end) {
			return len(value)
		}
		return 0
	}
	length := 0
	for end := at + telltaleLength; end <= len(text) && strings.Contains(value, text[at:end]); end++ {
		length = end - at
	}
	return length
}

func inWord(folded string, at int) bool {
	if at < 0 || at >= len(folded) {
		return false
	}
	b := folded[at]
	return b == '_' || 'a' <= b && b <= 'z' || '0' <= b && b <= '9'
}

// fold lowers ASCII letters, as MySQL does when it prints a hex literal. Offsets stay the same.
func fold(text string) string {
	folded := []byte(text)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] = b + 'a' - 'A'
		}
	}
	return string(folded)
}
