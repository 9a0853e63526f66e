package apply

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
)

// sameRewritten reports whether the index would make stored of sent. An engine that takes the bookkeeping field out
// of _source writes the rest anew: members may change places, escapes their form, and fractions become doubles.
func sameRewritten(sent, stored json.RawMessage) bool {
	if bytes.Equal(sent, stored) {
		return true
	}
	if a, b, ok := decodeBoth[map[string]json.RawMessage]('{', sent, stored); ok {
		return maps.EqualFunc(a, b, sameRewritten)
	}
	if a, b, ok := decodeBoth[[]json.RawMessage]('[', sent, stored); ok {
		return slices.EqualFunc(a, b, sameRewritten)
	}
	if a, b, ok := decodeBoth[string]('"', sent, stored); ok {
		return a == b
	}
	a, errA := strconv.ParseFloat(string(sent), 64)
	b, errB := strconv.ParseFloat(string(stored), 64)
	return errA == nil && errB == nil && a == b && bytes.ContainsAny(sent, ".eE") && bytes.ContainsAny(stored, ".eE")
}

func decodeBoth[T any](opening byte, x, y json.RawMessage) (a, b T, ok bool) {
	ok = len(x) > 0 && len(y) > 0 && x[0] == opening && y[0] == opening && json.Unmarshal(x, &a) == nil && json.Unmarshal(y, &b) == nil
	return a, b, ok
}
