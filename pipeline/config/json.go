package config

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// canonicalJSON renders a mapping compactly, with sorted keys and exact
// numbers, so that a definition that means the same compares equal. The engines
// read every setting as text, so there "2" and 2 are the same too.
func canonicalJSON(v *value, settings bool) json.RawMessage {
	if len(v.entries()) == 0 {
		return nil
	}
	return appendJSON(nil, v, settings)
}

func appendJSON(out []byte, v *value, settings bool) []byte {
	if v.kind == absent {
		return append(out, "null"...)
	}
	if v.kind == scalar {
		return appendScalar(out, v, settings)
	}
	brackets, children := "[]", v.children
	if v.kind == mapping {
		brackets = "{}"
		children = slices.SortedFunc(slices.Values(children), func(a, b *value) int { return strings.Compare(a.key, b.key) })
	}
	out = append(out, brackets[0])
	for i, child := range children {
		if i > 0 {
			out = append(out, ',')
		}
		if v.kind == mapping {
			out = append(appendString(out, child.key), ':')
		}
		out = appendJSON(out, child, settings)
	}
	return append(out, brackets[1])
}

func appendScalar(out []byte, v *value, settings bool) []byte {
	text := v.exact()
	if (v.quoted || v.fill(v.written, asItIs) != v.written) && !v.isLiteral() {
		number, err := strconv.ParseInt(text, 10, 64)
		if settings && (text == "true" || text == "false" || err == nil && strconv.FormatInt(number, 10) == text) {
			return append(out, text...)
		}
		return appendString(out, text)
	}
	if slices.Contains([]string{"true", "True", "TRUE", "false", "False", "FALSE"}, text) {
		return append(out, strings.ToLower(text)...)
	}
	// Zeros in front, as in 007, are part of a code.
	padded := len(text) > 1 && text[0] == '0' && text[1] != '.'
	if number, ok := parseDecimal(text); ok && !padded {
		digits, _ := number.FloatPrec() // exact, since it came from a decimal
		return append(out, number.FloatString(digits)...)
	}
	return appendString(out, text)
}

func appendString(out []byte, text string) []byte {
	quoted, _ := json.Marshal(text) // a string always marshals
	return append(out, quoted...)
}
