package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
)

// Inspection is one document as MySQL and the index have it now.
type Inspection struct {
	// Verdict is equal, absent, expired, or a DifferenceKind.
	Verdict string `json:"verdict"`
	// Reason is set when the document cannot be built.
	Reason string           `json:"reason,omitempty"`
	Fields []InspectedField `json:"fields"`
}

// InspectedField holds each side's value as JSON text, so that a number keeps
// every digit. A side that lacks the field has "".
type InspectedField struct {
	Path    string `json:"path"`
	MySQL   string `json:"mysql"`
	Index   string `json:"index"`
	Differs bool   `json:"differs"`
}

// Inspect compares one document of the live generation with MySQL. A change
// that is on its way counts as a difference.
func (n *Node) Inspect(ctx context.Context, alias, id string) (Inspection, error) {
	var inspection Inspection
	err := n.withLive(ctx, alias, func(_ Source, t *target, _ State) error {
		return t.read(ctx, n.options.Log, []string{id}, func(ids []string, wanted []Document) error {
			stored, err := n.options.Cluster.Fetch(ctx, t.index, ids)
			if err == nil {
				inspection = inspect(wanted[0], stored[0])
			}
			return err
		})
	})
	return inspection, err
}

func inspect(want Document, stored Stored) Inspection {
	inspection := Inspection{Verdict: "equal", Reason: want.Failure, Fields: pairFields([]InspectedField{}, "", want.Body, stored.Body)}
	switch difference, wrong := compareDocument("", want, stored); {
	case wrong:
		inspection.Verdict = string(difference.Kind)
	case want.Expired:
		inspection.Verdict = "expired"
	case stored.Body == nil:
		inspection.Verdict = "absent"
	}
	return inspection
}

// pairFields appends the leaves of two JSON values. Either may be nil.
func pairFields(fields []InspectedField, path string, a, b json.RawMessage) []InspectedField {
	standIn := func(value json.RawMessage, empty string) json.RawMessage {
		return json.RawMessage(cmp.Or(string(value), empty))
	}
	if x, y, ok := decodeBoth[map[string]json.RawMessage]('{', standIn(a, "{}"), standIn(b, "{}")); ok && (len(x)+len(y) > 0 || path == "") {
		for _, name := range namesInEither(x, y) {
			fields = pairFields(fields, strings.TrimPrefix(path+"."+name, "."), x[name], y[name])
		}
		return fields
	}
	if x, y, ok := decodeBoth[[]json.RawMessage]('[', standIn(a, "[]"), standIn(b, "[]")); ok && len(x)+len(y) > 0 {
		length := max(len(x), len(y))
		x, y = append(x, make([]json.RawMessage, length-len(x))...), append(y, make([]json.RawMessage, length-len(y))...)
		for i := range length {
			fields = pairFields(fields, path+"["+strconv.Itoa(i)+"]", x[i], y[i])
		}
		return fields
	}
	return append(fields, InspectedField{Path: path, MySQL: string(a), Index: string(b), Differs: len(differingFields(nil, path, a, b)) > 0})
}
