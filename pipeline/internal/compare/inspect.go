package compare

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/pipeline/internal/target"
)

// Inspect pairs the fields of one document as the index should have it, and has it.
func Inspect(ctx context.Context, t *target.Target, id string, document model.Document, stored model.Stored) (inspection model.Inspection, err error) {
	e, err := newExpectation(ctx, t)
	if err != nil {
		return inspection, err
	}
	err = e.transform(ctx, []string{id}, []model.Document{document}, func(_ []string, built, wanted []model.Document) error {
		stored.Body = e.embeddings.Comparable(stored.Body)
		inspection = e.inspect(wanted[0], stored)
		entry := e.entryOf(stored)
		inspection.VectorPending, inspection.VectorRefused = entry.Pending != 0, entry.Failure() != ""
		if inspection.Verdict != string(model.Outdated) || wanted[0].Body == nil || inspection.Reason != "" {
			return nil
		}
		stale := model.Difference{ID: id}
		err := e.explain(ctx, []*model.Difference{&stale}, built, wanted)
		inspection.Reason = stale.Reason
		return err
	})
	return inspection, err
}

func (r rules) inspect(want model.Document, stored model.Stored) model.Inspection {
	inspection := model.Inspection{Verdict: "equal", Reason: want.Failure, Fields: r.pairFields([]model.InspectedField{}, "", "", want.Body, stored.Body)}
	if want.Routing != "" || misrouted(want, stored) {
		inspection.Fields = append(inspection.Fields, model.InspectedField{
			Path: routingField, MySQL: showRoutings(want.Routing), Index: showRoutings(append([]string{stored.Routing}, stored.Strays...)...),
			Differs: misrouted(want, stored),
		})
	}
	switch difference, wrong := r.compareDocument("", want, stored); {
	case wrong:
		inspection.Verdict, inspection.Reason = string(difference.Kind), difference.Reason
	case want.Expired:
		inspection.Verdict = "expired"
	case stored.Body == nil:
		inspection.Verdict = "absent"
	}
	return inspection
}

// showRoutings gives the routing of one copy as a JSON string, and those of several as an array.
func showRoutings(routings ...string) string {
	text, _ := json.Marshal(routings) // strings always encode
	switch {
	case len(routings) > 1:
		return string(text)
	case routings[0] == "":
		return ""
	}
	return string(text[1 : len(text)-1])
}

// pairFields appends the leaves of two JSON values. Either may be nil. shown is path with array positions.
func (r rules) pairFields(fields []model.InspectedField, shown, path string, a, b json.RawMessage) []model.InspectedField {
	if r.isBookkeeping(path) && covers(a, b) { // it is shown only where it is the reason for the verdict
		return fields
	}
	standIn := func(value json.RawMessage, empty string) json.RawMessage {
		return json.RawMessage(cmp.Or(string(value), empty))
	}
	if x, y, ok := decodeBoth[map[string]json.RawMessage]('{', standIn(a, "{}"), standIn(b, "{}")); ok && (len(x)+len(y) > 0 || path == "") {
		for _, name := range namesInEither(x, y) {
			fields = r.pairFields(fields, childPath(shown, name), childPath(path, name), x[name], y[name])
		}
		return fields
	}
	if x, y, ok := decodeBoth[[]json.RawMessage]('[', standIn(a, "[]"), standIn(b, "[]")); ok && len(x)+len(y) > 0 {
		length := max(len(x), len(y))
		x, y = append(x, make([]json.RawMessage, length-len(x))...), append(y, make([]json.RawMessage, length-len(y))...)
		for i := range length {
			fields = r.pairFields(fields, shown+"["+strconv.Itoa(i)+"]", path, x[i], y[i])
		}
		return fields
	}
	differs := r.compares(path, b) && len(r.differingFields(nil, path, a, b)) > 0
	return append(fields, model.InspectedField{Path: shown, MySQL: string(a), Index: string(b), Differs: differs})
}
