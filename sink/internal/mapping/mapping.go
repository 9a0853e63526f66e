// Package mapping derives mappings from fields, lays the user's over them, and compares them with an index's.
package mapping

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

// longestKeyword is the most characters that always fit in one term. A longer
// value is stored but not matched whole, where it would fail the document.
const longestKeyword = "8191"

// sqlTimeFormat reads the times in MySQL's JSON, and takes ISO 8601 in searches.
const sqlTimeFormat = `"strict_date_optional_time||yyyy-MM-dd HH:mm:ss[.SSSSSS][.SSSSS][.SSSS][.SSS][.SS][.S]||epoch_millis"`

func OfType(kind string) Mapping {
	return Mapping{Parameters: rawjson.Object{"type": rawjson.Quoted(kind)}}
}

func keywordMapping() Mapping { return OfType("keyword").with("ignore_above", longestKeyword) }
func Opaque() Mapping         { return OfType("object").with("enabled", "false") }

// Derive maps fields by their kinds.
func Derive(fields []model.Field, types Types) Mapping {
	properties := make(map[string]Mapping, len(fields))
	for _, field := range fields {
		derived := deriveField(field, types)
		derived.ofJSON = field.BuiltJSON
		switch field.Type {
		case "":
		case "keyword":
			derived = keywordMapping()
		default:
			derived = overlayField(derived, OfType(field.Type))
		}
		properties[field.Name] = derived
	}
	return Mapping{Properties: properties}
}

func deriveField(field model.Field, types Types) Mapping {
	switch field.Kind {
	case model.FieldInteger:
		return OfType("long")
	case model.FieldUnsigned:
		return OfType(types.unsigned)
	case model.FieldNumber:
		return OfType("double")
	case model.FieldBoolean:
		return OfType("boolean")
	case model.FieldKeyword:
		return keywordMapping()
	case model.FieldString:
		text := OfType("text")
		text.Subfields = map[string]Mapping{"keyword": keywordMapping()}
		return text
	case model.FieldText:
		return OfType("text")
	case model.FieldDate:
		// Not date_nanos, which holds only the years 1970 to 2262.
		return OfType("date")
	case model.FieldSQLTime:
		// A zero date stays in the JSON, where a column's would be null.
		return OfType("date").with("format", sqlTimeFormat).with("ignore_malformed", "true")
	case model.FieldBinary:
		return OfType("binary")
	case model.FieldPoint:
		// A POINT on a plane need not be a place on Earth.
		return OfType("geo_point").with("ignore_malformed", "true")
	case model.FieldObject:
		return Derive(field.Fields, types)
	case model.FieldKeyed:
		return keyedMapping(types.keyed)
	case model.FieldVector:
		return vectorMapping(types.vector, field.Dimensions)
	default:
		return Opaque()
	}
}

// overlayField lays the user's mapping of a field over the derived one. Another
// type starts afresh, except that an object made nested keeps its fields.
func overlayField(derived, user Mapping) Mapping {
	switch {
	case derived.keyed && derived.ofJSON && user.holdsFields(): // the engine then maps the keys, as for any JSON
		return user
	case derived.keyed && (user.holdsFields() || user.Kind() == "" && user.Parameters["dynamic"] != nil):
		derived = OfType("object").with("dynamic", "false")
	case derived.isVector() && user.isVector():
		derived = vectorMapping(user.Kind(), derived.Dimensions())
	case user.Kind() == "", derived.holdsFields() && user.holdsFields():
	case user.Kind() != derived.Kind(), user.Disabled(), derived.Disabled():
		return user
	}
	return Overlay(derived, user)
}

func Overlay(derived, user Mapping) Mapping {
	parameters := rawjson.Object{}
	maps.Copy(parameters, derived.Parameters)
	maps.Copy(parameters, user.Parameters)
	return Mapping{parameters, overlayAll(derived.Properties, user.Properties), overlayAll(derived.Subfields, user.Subfields), derived.keyed, derived.ofJSON}
}

func overlayAll(derived, user map[string]Mapping) map[string]Mapping {
	if derived == nil {
		return user
	}
	merged := maps.Clone(derived)
	for _, name := range slices.Sorted(maps.Keys(user)) {
		field := user[name]
		// "brand.name" is short for the field name inside the object brand.
		if _, literal := merged[name]; !literal {
			if outer, inner, dotted := strings.Cut(name, "."); dotted && merged[outer].Kind() != "" {
				name, field = outer, Mapping{Properties: map[string]Mapping{inner: field}}
			}
		}
		merged[name] = overlayField(merged[name], field)
	}
	return merged
}

// Mapping is the mapping of an index or of one field.
type Mapping struct {
	Parameters rawjson.Object
	Properties map[string]Mapping
	Subfields  map[string]Mapping
	// keyed marks what was derived for an object whose keys come from data.
	keyed bool
	// ofJSON marks what was derived from the SQL that builds a field of JSON.
	ofJSON bool
}

func (m *Mapping) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &m.Parameters); err != nil {
		return err
	}
	for key, children := range map[string]*map[string]Mapping{"properties": &m.Properties, "fields": &m.Subfields} {
		if raw, ok := m.Parameters[key]; ok {
			if err := json.Unmarshal(raw, children); err != nil {
				return err
			}
			delete(m.Parameters, key)
		}
	}
	return nil
}

func (m Mapping) MarshalJSON() ([]byte, error) {
	all := rawjson.Object{}
	maps.Copy(all, m.Parameters)
	for key, children := range map[string]map[string]Mapping{"properties": m.Properties, "fields": m.Subfields} {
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

// Kind returns the field's type, or "" if the mapping leaves it open.
func (m Mapping) Kind() string {
	if kind := m.Parameters.Text("type"); kind != "" || m.Properties == nil && m.Parameters["enabled"] == nil {
		return kind
	}
	return "object"
}

func (m Mapping) Disabled() bool { return m.Parameters.Text("enabled") == "false" }

// holdsFields reports whether the fields inside this one are mapped.
func (m Mapping) holdsFields() bool {
	return (m.Kind() == "object" || m.Kind() == "nested") && !m.Disabled()
}

func (m Mapping) with(parameter, value string) Mapping {
	m.Parameters[parameter] = json.RawMessage(value)
	return m
}

// Child finds a field in a mapping read from the engine, which has usually made
// objects of the dots in a name.
func (m Mapping) Child(name string) (Mapping, bool) {
	if field, ok := m.Properties[name]; ok {
		return field, true
	}
	if outer, inner, dotted := strings.Cut(name, "."); dotted {
		return m.Properties[outer].Child(inner)
	}
	return Mapping{}, false
}

// PathsOf returns the dotted paths of the fields that have one of the types.
func (m Mapping) PathsOf(prefix string, kinds ...string) (paths []string) {
	for name, field := range m.Properties {
		if slices.Contains(kinds, field.Kind()) {
			paths = append(paths, prefix+name)
		}
		paths = append(paths, field.PathsOf(prefix+name+".", kinds...)...)
	}
	return paths
}

// UnknownTo returns the fields of m that actual lacks. An object on the way to
// one repeats its actual parameters, since the engine refuses to change them.
func (m Mapping) UnknownTo(actual Mapping) map[string]Mapping {
	unknown := map[string]Mapping{}
	for name, wanted := range m.Properties {
		switch known, ok := actual.Child(name); {
		case !ok:
			unknown[name] = wanted
		case known.holdsFields():
			if inner := wanted.UnknownTo(known); len(inner) > 0 {
				unknown[name] = Mapping{Parameters: known.Parameters, Properties: inner}
			}
		}
	}
	return unknown
}

func (m Mapping) isVector() bool  { return dimensionsKeys[m.Kind()] != "" }
func (m Mapping) Dimensions() int { return m.Parameters.Number(dimensionsKeys[m.Kind()], 0) }
