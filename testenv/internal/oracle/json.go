package oracle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"unicode/utf8"
)

// Diff describes the first difference between two JSON texts, or returns "". The
// order of fields and the spelling of a number (1.50, 15e-1) do not count. Numbers
// never pass through a float, so every digit does, and null is not an absent field.
func Diff(want, got []byte) (string, error) {
	wantValue, err := decode(want)
	if err != nil {
		return "", err
	}
	gotValue, err := decode(got)
	if err != nil {
		return "", err
	}
	return diff("$", wantValue, gotValue), nil
}

func decode(text []byte) (any, error) {
	// The decoder would turn bad bytes into U+FFFD on both sides alike.
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("not UTF-8: %.200q", text)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, fmt.Errorf("decode %.200q: %w", text, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("decode %.200q: more than one value", text)
	}
	return value, nil
}

func diff(path string, want, got any) string {
	switch want := want.(type) {
	case map[string]any:
		if got, ok := got.(map[string]any); ok {
			return diffObjects(path, want, got)
		}
	case []any:
		if got, ok := got.([]any); ok {
			return diffArrays(path, want, got)
		}
	case json.Number:
		if got, ok := got.(json.Number); ok && sameNumber(want, got) {
			return ""
		}
	default:
		if want == got {
			return ""
		}
	}
	return fmt.Sprintf("%s is %s, want %s", path, show(got), show(want))
}

func diffObjects(path string, want, got map[string]any) string {
	for _, field := range slices.Sorted(maps.Keys(want)) {
		value, present := got[field]
		if !present {
			return fmt.Sprintf("%s.%s is absent, want %s", path, field, show(want[field]))
		}
		if d := diff(path+"."+field, want[field], value); d != "" {
			return d
		}
	}
	for field, value := range got {
		if _, wanted := want[field]; !wanted {
			return fmt.Sprintf("%s.%s is %s, want no such field", path, field, show(value))
		}
	}
	return ""
}

func diffArrays(path string, want, got []any) string {
	if len(want) != len(got) {
		return fmt.Sprintf("%s has %d elements, want %d", path, len(got), len(want))
	}
	for i := range want {
		if d := diff(fmt.Sprintf("%s[%d]", path, i), want[i], got[i]); d != "" {
			return d
		}
	}
	return ""
}

func sameNumber(a, b json.Number) bool {
	if a == b {
		return true
	}
	x, xOK := new(big.Rat).SetString(a.String())
	y, yOK := new(big.Rat).SetString(b.String())
	return xOK && yOK && x.Cmp(y) == 0
}

func show(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return fmt.Sprintf("%.200q", value)
	default:
		return fmt.Sprintf("%.200s", fmt.Sprint(value))
	}
}
