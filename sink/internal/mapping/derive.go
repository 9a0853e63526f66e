package mapping

import (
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
	m := Mapping{Properties: make(map[string]Mapping, len(fields))}
	for _, field := range fields {
		if !isPattern(field) {
			m.Properties[field.Name] = deriveTyped(field, types)
			continue
		}
		m.Parameters = rawjson.Object{"dynamic": rawjson.Quoted("true")} // whatever an index template says
		for _, formed := range field.Fields[1:] {
			if _, taken := m.Properties[formed.Name]; !taken {
				m.Properties[formed.Name] = deriveTyped(formed, types)
			}
		}
	}
	return m
}

// deriveTyped heeds the type that the user asked for.
func deriveTyped(field model.Field, types Types) Mapping {
	derived := deriveField(field, types)
	derived.ofJSON = field.BuiltJSON
	switch field.Type {
	case "":
		return derived
	case "keyword":
		return keywordMapping()
	}
	return overlayField(derived, OfType(field.Type))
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
	case model.FieldBookkeeping:
		return bookkeepingMapping()
	case model.FieldEmbedding:
		return embeddingMapping(types.vector, field.Dimensions)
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

// Overlay lays the user's mapping over the derived one.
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
