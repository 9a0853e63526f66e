package digits

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/render"
)

// Index is what decides how the engine maps a number.
type Index struct {
	// Fields are those of all the index's sources, and Mapping is the user's.
	Fields  []model.Field
	Mapping render.Mapping
}

// floatingTypes hold vectors and coordinates. Those are floating-point numbers by nature, and the engine takes no text for them.
var floatingTypes = strings.Fields("dense_vector knn_vector sparse_vector rank_vectors rank_features geo_point geo_shape point shape xy_point xy_shape")

// takesText reports whether the number at a path is to be written as text. It fails
// if the engine maps the field by its first value, and would give text another type.
func (x Index) takesText(path []string) (bool, error) {
	fields, mapping, dynamic := x.Fields, x.Mapping, true
	for depth, name := range path {
		if mapping.Dynamic != nil {
			dynamic = mapping.MapsNewFields()
		}
		mapping = mapping.Child(name)
		field, known := declared(fields, name)
		if !known && mapping.Type == "" && depth == len(path)-1 {
			return x.newFieldTakesText(path, fields, dynamic)
		}
		if !known {
			field = valueOf(patternFor(fields, name, "object"))
		}
		kind := cmp.Or(mapping.Type, field.Type)
		isJSON := field.Kind == model.FieldOpaque || field.Kind == model.FieldKeyed
		switch {
		case slices.Contains(floatingTypes, kind), kind == "" && (field.Kind == model.FieldVector || field.Kind == model.FieldPoint):
			return false, nil
		case kind != "" && kind != "object" && kind != "nested", mapping.Disabled():
			return true, nil
		case isJSON && kind == "" && len(mapping.Properties) == 0 && mapping.Dynamic == nil:
			return true, nil // it is stored, or searched as keywords
		case field.Kind == model.FieldKeyed && !field.BuiltJSON:
			dynamic = false
		}
		fields = field.Fields
	}
	return true, nil
}

// newFieldTakesText is takesText for a field that no mapping names. beside are the other fields of its object.
func (x Index) newFieldTakesText(path []string, beside []model.Field, dynamic bool) (bool, error) {
	name := path[len(path)-1]
	asNumber, asText := patternFor(beside, name, "double"), patternFor(beside, name, "string")
	fix := "give the field a type under mappings, or ROUND the value"
	switch {
	case asNumber == nil && !dynamic:
		return true, nil
	case asNumber == nil, bytes.Contains(x.Mapping.DynamicTemplates, []byte("match_mapping_type")):
	case asText != nil && asText != asNumber:
		fix = "give " + strings.TrimSuffix(asText.Name, ".*") + " a prefix that the name does not start with, " + fix
	default:
		return !slices.Contains(floatingTypes, valueOf(asNumber).Type), nil
	}
	return false, fmt.Errorf("%.100q has more digits than a double holds; an index with hidden keys or embeddings keeps those only as text, "+
		"which would make this a text field; %s", strings.Join(path, "."), fix)
}

// declared finds a field that the index maps before any document has it.
func declared(fields []model.Field, name string) (model.Field, bool) {
	named := lists.FlatMap(fields, func(f model.Field) []model.Field {
		if f.Kind == model.FieldPattern {
			return f.Fields[1:]
		}
		return []model.Field{f}
	})
	return lists.Find(named, func(f model.Field) bool { return f.Name == name })
}

// patternFor returns the pattern whose template the engine takes for a new field of a JSON type, or nil.
func patternFor(fields []model.Field, name, jsonType string) (longest *model.Field) {
	for i, f := range fields {
		if f.Kind != model.FieldPattern || !strings.HasPrefix(name, f.Prefix) || longest != nil && len(longest.Prefix) >= len(f.Prefix) {
			continue
		}
		if types := f.Fields[0].Kind.JSONTypes(); types == nil || slices.Contains(types, jsonType) {
			longest = &fields[i]
		}
	}
	return longest
}

// valueOf describes the values of a pattern, which may be nil.
func valueOf(pattern *model.Field) model.Field {
	if pattern == nil {
		return model.Field{Kind: model.FieldObject}
	}
	return pattern.Fields[0]
}
