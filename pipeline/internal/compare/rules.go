package compare

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// rules say which parts of a document can be compared, and how closely. The zero value compares all, exactly.
type rules struct {
	// These match a dotted path, which has no array positions, and all below it. Nil is no list.
	unverified, includes, excludes *regexp.Regexp
	vectors                        []string
	// everyField lifts the limit on the differing fields of one document.
	everyField bool
	// bookkeeping is set if the index has the bookkeeping field, and so takes that out of _source.
	bookkeeping bool
}

func newRules(storage model.Storage, unverified []string) rules {
	return rules{unverified: pathPattern(unverified), includes: pathPattern(storage.Includes), excludes: pathPattern(storage.Excludes), vectors: storage.Vectors}
}

// pathPattern reads paths as the engine's source filters do: * stands for any text, dots too.
func pathPattern(paths []string) *regexp.Regexp {
	if len(paths) == 0 {
		return nil
	}
	choices := make([]string, len(paths))
	for i, path := range paths {
		choices[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(path, "")), `\*`, ".*")
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(choices, "|") + `)(?:\.|$)`)
}

func matches(pattern *regexp.Regexp, path string) bool {
	return pattern != nil && pattern.MatchString(path)
}

func (r rules) trimmed() bool { return r.includes != nil || r.excludes != nil }

// exact reports whether all of a document is compared.
func (r rules) exact() bool { return r.unverified == nil && !r.trimmed() && len(r.vectors) == 0 }

// skips reports whether a path is left out with all that is below it.
func (r rules) skips(path string) bool {
	return path != "" && (matches(r.unverified, path) || matches(r.excludes, path))
}

func (r rules) included(path string) bool { return r.includes == nil || matches(r.includes, path) }

// compares reports whether a leaf counts, given what the index has there.
func (r rules) compares(path string, stored json.RawMessage) bool {
	return !r.skips(path) && r.included(path) && (stored != nil || !slices.Contains(r.vectors, path))
}

func childPath(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// mayHideChange reports whether a document that compares as equal can be out of date
// in what is not compared. built is from MySQL, and want is what the pipelines make of that.
func (r rules) mayHideChange(built, want, stored json.RawMessage) bool {
	switch {
	case r.exact() || want == nil || stored == nil:
		return false
	case r.trimmed():
		return true
	case len(r.differingFields(nil, "", want, stored)) == 0:
		return false
	}
	// What a pipeline added is up to date if the index shows all that it was made from.
	inputs, shown, _ := decodeBoth[map[string]json.RawMessage]('{', built, stored)
	for name, input := range inputs {
		if len(r.differingFields(nil, name, input, shown[name])) > 0 {
			return true
		}
	}
	return false
}

// narrow cuts two bodies down to what can be compared.
func (r rules) narrow(want, stored json.RawMessage) (_, _ json.RawMessage) {
	if r.exact() || want == nil || stored == nil || bytes.Equal(want, stored) {
		return want, stored
	}
	shown := map[string]bool{}
	stored = r.prune("", stored, func(path string) bool {
		shown[path] = true
		return true
	})
	return r.prune("", want, func(path string) bool { return shown[path] }), stored
}

// prune returns value without what is not compared, or nil if nothing is left. It asks keep about each vector.
func (r rules) prune(path string, value json.RawMessage, keep func(path string) bool) json.RawMessage {
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch {
	case r.skips(path):
		return nil
	case slices.Contains(r.vectors, path):
		if !r.included(path) || !keep(path) {
			return nil
		}
	case bytes.HasPrefix(value, []byte("{")) && json.Unmarshal(value, &members) == nil:
		had, kept := len(members), [][]byte{}
		for _, name := range namesInEither(members, nil) {
			if member := r.prune(childPath(path, name), members[name], keep); member != nil {
				key, _ := json.Marshal(name) // a string always encodes
				kept = append(kept, slices.Concat(key, []byte(":"), member))
			}
		}
		// A side may lack the object that would hold only what is left out.
		if len(kept) == 0 && path != "" && (had > 0 || r.trimmed() || len(r.vectors) > 0) {
			return nil
		}
		return slices.Concat([]byte("{"), bytes.Join(kept, []byte(",")), []byte("}"))
	case bytes.HasPrefix(value, []byte("[")) && json.Unmarshal(value, &elements) == nil:
		var kept [][]byte
		for _, element := range elements {
			element = r.prune(path, element, keep)
			if element != nil {
				kept = append(kept, element)
			}
		}
		if len(kept) == 0 && (len(elements) > 0 || r.trimmed()) {
			return nil
		}
		return slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]"))
	case !r.included(path):
		return nil
	}
	return value
}

// sameRounded reports whether the index may have given back the number a as b. It holds
// a vector as float32, and makes doubles of fractions when it takes fields out of _source.
func (r rules) sameRounded(path string, a, b json.RawMessage) bool {
	bits := 64
	if slices.Contains(r.vectors, path) {
		bits = 32
	} else if !r.trimmed() && !r.bookkeeping && len(r.vectors) == 0 || !bytes.ContainsAny(b, ".eE") {
		return false
	}
	x, errX := strconv.ParseFloat(string(a), bits)
	y, errY := strconv.ParseFloat(string(b), bits)
	return errX == nil && errY == nil && x == y
}
