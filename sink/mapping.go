package sink

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
)

// longestKeyword is the most characters that always fit in one term. A longer
// value is stored but not matched whole, where it would fail the document.
const longestKeyword = "8191"

// sqlTimeFormat reads the times in MySQL's JSON, and takes ISO 8601 in searches.
const sqlTimeFormat = `"strict_date_optional_time||yyyy-MM-dd HH:mm:ss[.SSSSSS][.SSSSS][.SSSS][.SSS][.SS][.S]||epoch_millis"`

// object is a JSON object whose values we pass on as they are.
type object map[string]json.RawMessage

// mapping is the mapping of an index or of one field.
type mapping struct {
	parameters object
	properties map[string]mapping
	subfields  map[string]mapping
	// keyed marks what was derived for an object whose keys come from data.
	keyed bool
	// ofJSON marks what was derived from the SQL that builds a field of JSON.
	ofJSON bool
}

func (m *mapping) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &m.parameters); err != nil {
		return err
	}
	for key, children := range map[string]*map[string]mapping{"properties": &m.properties, "fields": &m.subfields} {
		if raw, ok := m.parameters[key]; ok {
			if err := json.Unmarshal(raw, children); err != nil {
				return err
			}
			delete(m.parameters, key)
		}
	}
	return nil
}

func (m mapping) MarshalJSON() ([]byte, error) {
	all := object{}
	maps.Copy(all, m.parameters)
	for key, children := range map[string]map[string]mapping{"properties": m.properties, "fields": m.subfields} {
		if children != nil {
			encoded, err := json.Marshal(children)
			if err != nil {
				return nil, err
			}
			all[key] = encoded
		}
	}
	return json.Marshal(all)
}

// text returns a scalar parameter, which the engine takes quoted or not.
func (o object) text(key string) string { return strings.Trim(string(o[key]), `"`) }

// kind returns the field's type, or "" if the mapping leaves it open.
func (m mapping) kind() string {
	if kind := m.parameters.text("type"); kind != "" || m.properties == nil && m.parameters["enabled"] == nil {
		return kind
	}
	return "object"
}

func (m mapping) disabled() bool { return m.parameters.text("enabled") == "false" }

// holdsFields reports whether the fields inside this one are mapped.
func (m mapping) holdsFields() bool {
	return (m.kind() == "object" || m.kind() == "nested") && !m.disabled()
}

func ofType(kind string) mapping { return mapping{parameters: object{"type": quoted(kind)}} }

func (m mapping) with(parameter, value string) mapping {
	m.parameters[parameter] = json.RawMessage(value)
	return m
}

func keywordMapping() mapping { return ofType("keyword").with("ignore_above", longestKeyword) }
func opaqueMapping() mapping  { return ofType("object").with("enabled", "false") }

// deriveMapping maps fields by their kinds.
func deriveMapping(fields []model.Field, types engineTypes) mapping {
	properties := make(map[string]mapping, len(fields))
	for _, field := range fields {
		derived := deriveField(field, types)
		derived.ofJSON = field.BuiltJSON
		switch field.Type {
		case "":
		case "keyword":
			derived = keywordMapping()
		default:
			derived = overlayField(derived, ofType(field.Type))
		}
		properties[field.Name] = derived
	}
	return mapping{properties: properties}
}

func deriveField(field model.Field, types engineTypes) mapping {
	switch field.Kind {
	case model.FieldInteger:
		return ofType("long")
	case model.FieldUnsigned:
		return ofType(types.unsigned)
	case model.FieldNumber:
		return ofType("double")
	case model.FieldBoolean:
		return ofType("boolean")
	case model.FieldKeyword:
		return keywordMapping()
	case model.FieldString:
		text := ofType("text")
		text.subfields = map[string]mapping{"keyword": keywordMapping()}
		return text
	case model.FieldText:
		return ofType("text")
	case model.FieldDate:
		// Not date_nanos, which holds only the years 1970 to 2262.
		return ofType("date")
	case model.FieldSQLTime:
		// A zero date stays in the JSON, where a column's would be null.
		return ofType("date").with("format", sqlTimeFormat).with("ignore_malformed", "true")
	case model.FieldBinary:
		return ofType("binary")
	case model.FieldPoint:
		// A POINT on a plane need not be a place on Earth.
		return ofType("geo_point").with("ignore_malformed", "true")
	case model.FieldObject:
		return deriveMapping(field.Fields, types)
	case model.FieldKeyed:
		return keyedMapping(types.keyed)
	case model.FieldVector:
		return vectorMapping(types.vector, field.Dimensions)
	default:
		return opaqueMapping()
	}
}

// overlayField lays the user's mapping of a field over the derived one. Another
// type starts afresh, except that an object made nested keeps its fields.
func overlayField(derived, user mapping) mapping {
	switch {
	case derived.keyed && derived.ofJSON && user.holdsFields(): // the engine then maps the keys, as for any JSON
		return user
	case derived.keyed && (user.holdsFields() || user.kind() == "" && user.parameters["dynamic"] != nil):
		derived = ofType("object").with("dynamic", "false")
	case derived.isVector() && user.isVector():
		derived = vectorMapping(user.kind(), derived.dimensions())
	case user.kind() == "", derived.holdsFields() && user.holdsFields():
	case user.kind() != derived.kind(), user.disabled(), derived.disabled():
		return user
	}
	return overlay(derived, user)
}

func overlay(derived, user mapping) mapping {
	parameters := object{}
	maps.Copy(parameters, derived.parameters)
	maps.Copy(parameters, user.parameters)
	return mapping{parameters, overlayAll(derived.properties, user.properties), overlayAll(derived.subfields, user.subfields), derived.keyed, derived.ofJSON}
}

func overlayAll(derived, user map[string]mapping) map[string]mapping {
	if derived == nil {
		return user
	}
	merged := maps.Clone(derived)
	for _, name := range slices.Sorted(maps.Keys(user)) {
		field := user[name]
		// "brand.name" is short for the field name inside the object brand.
		if _, literal := merged[name]; !literal {
			if outer, inner, dotted := strings.Cut(name, "."); dotted && merged[outer].kind() != "" {
				name, field = outer, mapping{properties: map[string]mapping{inner: field}}
			}
		}
		merged[name] = overlayField(merged[name], field)
	}
	return merged
}

// child finds a field in a mapping read from the engine, which has usually made
// objects of the dots in a name.
func (m mapping) child(name string) (mapping, bool) {
	if field, ok := m.properties[name]; ok {
		return field, true
	}
	if outer, inner, dotted := strings.Cut(name, "."); dotted {
		return m.properties[outer].child(inner)
	}
	return mapping{}, false
}

// pathsOf returns the dotted paths of the fields that have one of the types.
func (m mapping) pathsOf(prefix string, kinds ...string) (paths []string) {
	for name, field := range m.properties {
		if slices.Contains(kinds, field.kind()) {
			paths = append(paths, prefix+name)
		}
		paths = append(paths, field.pathsOf(prefix+name+".", kinds...)...)
	}
	return paths
}

// unknownTo returns the fields of m that actual lacks. An object on the way to
// one repeats its actual parameters, since the engine refuses to change them.
func (m mapping) unknownTo(actual mapping) map[string]mapping {
	unknown := map[string]mapping{}
	for name, wanted := range m.properties {
		switch known, ok := actual.child(name); {
		case !ok:
			unknown[name] = wanted
		case known.holdsFields():
			if inner := wanted.unknownTo(known); len(inner) > 0 {
				unknown[name] = mapping{parameters: known.parameters, properties: inner}
			}
		}
	}
	return unknown
}
