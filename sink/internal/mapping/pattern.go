package mapping

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/lists"
	"github.com/tidemark/tidemark/internal/model"
)

// Fields that are named by data are mapped by dynamic templates, of which the engine takes the first that matches. It knows
// only a new field's name and JSON type. So each prefix has a template for each JSON type, the longest prefix first. Last
// comes one for each pattern that takes any type, and from which an index tells what it maps the pattern as.

const templatesKey = "dynamic_templates"

type template struct {
	PathMatch   string  `json:"path_match"`
	PathUnmatch string  `json:"path_unmatch"`
	JSONType    string  `json:"match_mapping_type,omitempty"`
	Mapping     Mapping `json:"mapping"`
}

// namedTemplate has one entry, as the engine lists them.
type namedTemplate map[string]template

// WithTemplates adds the templates for the patterns among fields, after the user's own.
func (m Mapping) WithTemplates(fields []model.Field, types Types) (_ Mapping, err error) {
	ours := templatesOf(fields, "", types)
	if len(ours) == 0 {
		return m, nil
	}
	var all []json.RawMessage
	if given := m.Parameters[templatesKey]; given != nil && json.Unmarshal(given, &all) != nil {
		return m, fmt.Errorf("%s must be a list", templatesKey)
	}
	for _, t := range ours {
		encoded, err := json.Marshal(t)
		if err != nil {
			return m, err
		}
		all = append(all, encoded)
	}
	m.Parameters = maps.Clone(m.Parameters)
	m.Parameters[templatesKey], err = json.Marshal(all)
	return m, err
}

// templatesOf covers the object whose fields' paths start with path, and those inside it.
func templatesOf(fields []model.Field, path string, types Types) (templates []namedTemplate) {
	patterns := lists.Filter(fields, isPattern)
	slices.SortStableFunc(patterns, func(a, b model.Field) int { return cmp.Compare(len(b.Prefix), len(a.Prefix)) })
	// What is inside a pattern's object comes first, since a star matches dots too.
	for _, f := range fields {
		if f.Kind == model.FieldObject {
			templates = append(templates, templatesOf(f.Fields, path+f.Name+".", types)...)
		} else if isPattern(f) && f.Fields[0].Kind == model.FieldObject {
			templates = append(templates, templatesOf(f.Fields[0].Fields, path+f.Prefix+"*.", types)...)
		}
	}
	add := func(name, prefix, jsonType string, value model.Field) {
		t := template{PathMatch: path + prefix + "*", PathUnmatch: path + "*.*", JSONType: jsonType, Mapping: deriveTyped(value, types)}
		if t.Mapping.Kind() == "object" {
			t.Mapping = Overlay(OfType("object"), t.Mapping) // or the engine fills in the JSON type
		}
		templates = append(templates, namedTemplate{name: t})
	}
	for _, pattern := range patterns {
		for _, jsonType := range jsonTypesOf(pattern) {
			add(pattern.Name+" as "+jsonType, pattern.Prefix, jsonType, commonValue(patterns, pattern, jsonType))
		}
		if jsonTypesOf(pattern) == nil {
			add(pattern.Name+" as any type", pattern.Prefix, "", pattern.Fields[0])
		}
	}
	for _, pattern := range patterns {
		add(pattern.Name, pattern.Prefix, "", pattern.Fields[0])
	}
	return templates
}

func isPattern(f model.Field) bool { return f.Kind == model.FieldPattern }

func jsonTypesOf(pattern model.Field) []string {
	if pattern.AlwaysFraction && pattern.Fields[0].Kind == model.FieldNumber {
		return []string{"double"}
	}
	return pattern.Fields[0].Kind.JSONTypes()
}

// commonValue describes the values of all the patterns that a field of one's prefix and JSON type may come from.
func commonValue(patterns []model.Field, pattern model.Field, jsonType string) model.Field {
	value := pattern.Fields[0]
	for _, other := range patterns {
		if other.Prefix == pattern.Prefix && slices.Contains(jsonTypesOf(other), jsonType) {
			value.Kind, _ = value.Kind.Common(other.Fields[0].Kind)
		}
	}
	return value
}

// Patterns has a field for each pattern, so that Misfits can compare it with an index's Templates.
func Patterns(fields []model.Field, types Types) Mapping {
	m := Mapping{Properties: map[string]Mapping{}}
	for _, named := range templatesOf(fields, "", types) {
		for name, t := range named {
			if t.JSONType == "" {
				m.Properties[name] = t.Mapping
			}
		}
	}
	return m
}

// Templates has a field for each dynamic template, with the mapping that it gives.
func (m Mapping) Templates() (Mapping, error) {
	var all []map[string]struct{ Mapping Mapping }
	if given := m.Parameters[templatesKey]; given != nil {
		if err := json.Unmarshal(given, &all); err != nil {
			return Mapping{}, fmt.Errorf("read %s: %w", templatesKey, err)
		}
	}
	templates := Mapping{Properties: map[string]Mapping{}}
	for _, named := range all {
		for name, t := range named {
			templates.Properties[name] = t.Mapping
		}
	}
	return templates, nil
}
