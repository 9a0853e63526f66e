package compare

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"slices"

	"github.com/tidemark/tidemark/internal/model"
)

const (
	maxDifferingFields = 20
	routingField       = "_routing"
)

// compareDocument judges a stored document by what MySQL says. An expired one
// may be present or not: the alias hides it until it is removed.
func (r rules) compareDocument(id string, want model.Document, stored model.Stored) (d model.Difference, wrong bool) {
	d = model.Difference{ID: id, Kind: model.Outdated, Reason: want.Failure}
	switch wanted := want.Body != nil || want.Failure != ""; {
	case want.Expired, !wanted && stored.Body == nil:
		return d, false
	case !wanted:
		d.Kind = model.Orphaned
	case stored.Body == nil:
		d.Kind = model.Missing
	case want.Failure == "":
		a, b := r.narrow(want.Body, stored.Body)
		d.Fields = r.differingFields(nil, "", a, b)
		if misrouted(want, stored) {
			d.Fields = append(d.Fields, routingField)
		}
		if len(d.Fields) == 0 {
			d.Reason = r.entryOf(stored).Failure()
		}
		return d, len(d.Fields) > 0 || d.Reason != ""
	}
	return d, true
}

// misrouted reports whether the index has a copy under another routing than the wanted one.
func misrouted(want model.Document, stored model.Stored) bool {
	return want.Routing != stored.Routing || len(stored.Strays) > 0
}

// differingFields appends the paths at which two JSON values differ in meaning.
func (r rules) differingFields(paths []string, path string, a, b json.RawMessage) []string {
	if bytes.Equal(a, b) || len(paths) >= maxDifferingFields && !r.everyField {
		return paths
	}
	if r.isBookkeeping(path) {
		if covers(a, b) {
			return paths
		}
		return append(paths, path)
	}
	if x, y, ok := decodeBoth[map[string]json.RawMessage]('{', a, b); ok {
		for _, name := range namesInEither(x, y) {
			paths = r.differingFields(paths, childPath(path, name), x[name], y[name])
		}
		return paths
	}
	if x, y, ok := decodeBoth[[]json.RawMessage]('[', a, b); ok && len(x) == len(y) {
		for i := range x {
			paths = r.differingFields(paths, path, x[i], y[i])
		}
		return paths
	}
	if x, y, ok := decodeBoth[string]('"', a, b); ok && x == y || sameNumber(a, b) || r.sameRounded(path, a, b) || slices.Contains(paths, path) {
		return paths
	}
	return append(paths, path)
}

func namesInEither(x, y map[string]json.RawMessage) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(x)), maps.Keys(y))
	slices.Sort(names)
	return slices.Compact(names)
}

func decodeBoth[T any](opening byte, a, b json.RawMessage) (x, y T, ok bool) {
	ok = len(a) > 0 && len(b) > 0 && a[0] == opening && b[0] == opening &&
		json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil
	return x, y, ok
}

func sameNumber(a, b json.RawMessage) bool {
	const enoughForDecimal65 = 256
	x, _, errX := big.ParseFloat(string(a), 10, enoughForDecimal65, big.ToNearestEven)
	y, _, errY := big.ParseFloat(string(b), 10, enoughForDecimal65, big.ToNearestEven)
	return errX == nil && errY == nil && x.Cmp(y) == 0
}
