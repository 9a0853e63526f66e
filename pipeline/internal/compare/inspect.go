package compare

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// Inspect pairs the fields of one document as MySQL and the index have it.
func Inspect(want model.Document, stored model.Stored) model.Inspection {
	inspection := model.Inspection{Verdict: "equal", Reason: want.Failure, Fields: pairFields([]model.InspectedField{}, "", want.Body, stored.Body)}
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
func pairFields(fields []model.InspectedField, path string, a, b json.RawMessage) []model.InspectedField {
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
	return append(fields, model.InspectedField{Path: path, MySQL: string(a), Index: string(b), Differs: len(differingFields(nil, path, a, b)) > 0})
}
