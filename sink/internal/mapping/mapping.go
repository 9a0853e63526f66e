// Package mapping derives mappings from fields, lays the user's over them, and compares them with an index's.
package mapping

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/sink/internal/rawjson"
)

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
